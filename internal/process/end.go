// Package process finds and ends processes by a marker in their environment, and by recorded
// session. It never takes a process that only reuses a recorded id.
package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

// killPatience is how long a process may outlive SIGKILL before it is reported.
const killPatience = time.Minute

// Selection names processes: those with a marker, those of some sessions, and the descendants of both.
// It never holds the calling process.
type Selection struct {
	// Variable and Value are the marker. With no Variable, only Sessions count.
	Variable, Value string
	Sessions        []Session
}

// EndMarked ends every process that has this variable with exactly this value.
// It returns once none is left.
func EndMarked(ctx context.Context, variable, value string, grace time.Duration) error {
	return Selection{Variable: variable, Value: value}.End(ctx, grace)
}

// End sends SIGTERM once to each process, and SIGKILL to those left after the grace, and returns
// once none is left. The end of the context cuts the grace short.
func (s Selection) End(ctx context.Context, grace time.Duration) error {
	finder := newFinder(s)
	killAt := time.Now().Add(grace)
	for round, pause := 0, time.Millisecond; ; round, pause = round+1, min(2*pause, 100*time.Millisecond) {
		found, err := finder.find()
		if err != nil || len(found) == 0 {
			return err
		}
		if now := time.Now(); ctx.Err() != nil && now.Before(killAt) {
			killAt = now
		}
		overdue := time.Since(killAt)
		var refused []error
		for pid := range found {
			// Only the first round is asked to end: what a trap starts in order to clean up may finish.
			if overdue >= 0 {
				refused = append(refused, signal(pid, syscall.SIGKILL))
			} else if round == 0 {
				_ = errors.Join(signal(pid, syscall.SIGTERM), signal(pid, syscall.SIGCONT))
			}
		}
		if refused = slices.DeleteFunc(refused, func(err error) bool { return err == nil }); len(refused) == len(found) {
			return errors.Join(refused...)
		}
		if overdue > killPatience {
			return fmt.Errorf("processes %v outlived SIGKILL", slices.Sorted(maps.Keys(found)))
		}
		time.Sleep(pause)
	}
}

// Find returns the ids of the live processes, in order.
func (s Selection) Find() ([]int, error) {
	found, err := newFinder(s).find()
	return slices.Sorted(maps.Keys(found)), err
}

func signal(pid int, signal syscall.Signal) error {
	if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("end process %d: %w", pid, err)
	}
	return nil
}

// status is what the kernel says of a live process.
type status struct {
	parent, session int
	started         uint64
}

// finder remembers what it found, since a process may lose its parent or overwrite its environment.
type finder struct {
	Selection
	known map[int]status
}

func newFinder(s Selection) *finder { return &finder{Selection: s} }

func (f *finder) find() (map[int]status, error) {
	pids, err := list()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	pids = slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() })
	marked := map[int]bool{}
	if f.Variable != "" {
		reader := newEnvironReader(f.Variable + "=" + f.Value)
		for _, pid := range pids {
			if reader.has(pid) {
				marked[pid] = true
			}
		}
	}
	if len(marked)+len(f.Sessions)+len(f.known) == 0 {
		return nil, nil
	}
	all := map[int]status{}
	for _, pid := range pids {
		if status, alive := inspect(pid); alive {
			all[pid] = status
		}
	}
	f.known = f.choose(all, marked)
	if len(f.known) == 0 && len(marked) > 0 {
		// What was marked has gone between the two looks, and may have left a child.
		return f.find()
	}
	return f.known, nil
}

func (f *finder) choose(all map[int]status, marked map[int]bool) map[int]status {
	found := map[int]status{}
	ours := map[int]bool{}
	for pid, process := range all {
		before, seen := f.known[pid]
		sure := marked[pid] || seen && before.started == process.started
		if sure {
			found[pid] = process
		}
		for _, session := range f.Sessions {
			if session.ID == process.session && session.Boot == bootID() && (sure || session.spans(process.started)) {
				ours[session.ID] = true
			}
		}
	}
	for grew := true; grew; {
		grew = false
		for pid, process := range all {
			_, have := found[pid]
			_, parentFound := found[process.parent]
			if !have && (parentFound || ours[process.session]) {
				found[pid], grew = process, true
			}
		}
	}
	return found
}

package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"orchestrator/internal/report"
)

// echo is the time within which a signal is taken for the same one: timeout(1) and some CI
// runners send theirs to the process and then to its group.
const echo = 30 * time.Millisecond

// signals turns the first signal into an abort, the second into a hurry, and leaves on the third.
type signals struct {
	ctx      context.Context
	hurry    chan struct{}
	stop     func()
	progress atomic.Pointer[report.Progress]
}

func (a *app) catchSignals(ctx context.Context) *signals {
	return a.catchSignalsThen(ctx, fmt.Sprintf("leaving without cleaning up: run `%s` to destroy what is left", a.advice("gc")))
}

// catchSignalsThen takes what to say on leaving.
func (a *app) catchSignalsThen(ctx context.Context, farewell string) *signals {
	ctx, abort := context.WithCancel(ctx)
	s := &signals{ctx: ctx, hurry: make(chan struct{})}
	caught, done := make(chan os.Signal, 8), make(chan struct{})
	// With SIGPIPE caught, a reader of our output that goes away cannot end the cleanup.
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(caught, syscall.SIGHUP)
	}
	s.stop = func() {
		signal.Stop(caught)
		close(done)
		abort()
	}
	go func() {
		var last time.Time
		for count := 0; ; {
			select {
			case <-done:
				return
			case received := <-caught:
				if received == syscall.SIGPIPE || time.Since(last) < echo || (received == syscall.SIGHUP && count > 0) {
					continue
				}
			}
			last = time.Now()
			switch count++; count {
			case 1:
				abort()
				fmt.Fprintln(s.output(a), "stopping: collecting, then tearing down (signal again to skip collecting)")
			case 2:
				close(s.hurry)
				fmt.Fprintln(s.output(a), "stopping: tearing down without collecting (signal again to leave at once)")
			default:
				if progress := s.progress.Load(); progress != nil {
					(*progress).Close()
				}
				fmt.Fprintln(a.stderr, farewell)
				os.Exit(exitAborted)
			}
		}
	}()
	return s
}

// show sends later messages through a display, which would otherwise draw over them.
func (s *signals) show(progress report.Progress) { s.progress.Store(&progress) }

func (s *signals) output(a *app) io.Writer {
	if progress := s.progress.Load(); progress != nil {
		return *progress
	}
	return a.stderr
}

package engine

import (
	"cmp"
	"context"
	"time"

	"orchestrator/internal/result"
	"orchestrator/internal/store"
)

// Feed follows the journals of a run whose jobs other processes work on.
type Feed struct {
	run       *Run
	states    map[string]*result.State
	standings map[string]store.Standing
}

// Entry is the event of one record.
type Entry struct {
	result.Event
	// Seq counts the job's records, from 1.
	Seq int
}

// Follow returns a feed that starts with each job's first record.
func (r *Run) Follow() *Feed {
	feed := &Feed{run: r, states: map[string]*result.State{}, standings: map[string]store.Standing{}}
	for _, name := range r.JobNames() {
		feed.states[name] = r.Fold(name, nil)
	}
	return feed
}

// Next returns what has been recorded since the last call. With an error, it returns what it could read.
func (f *Feed) Next(ctx context.Context) (entries []Entry, err error) {
	standings, err := f.run.engine.Store.Standings(ctx, f.run.ID, "")
	for _, standing := range standings {
		seen, state := f.standings[standing.Job].Records, f.states[standing.Job]
		if standing.Records > seen {
			records, err := f.run.engine.Store.RecordsFrom(ctx, f.run.ID, standing.Job, seen)
			if err != nil {
				return entries, err
			}
			for _, record := range correct(records) {
				state.Apply(record)
				seen++
				entries = append(entries, Entry{state.Event(record), seen})
			}
		}
		standing.Records = seen
		f.standings[standing.Job] = standing
	}
	return entries, err
}

// Job returns where a job stood at the last call of Next.
func (f *Feed) Job(name string) (*result.State, store.Standing) {
	return f.states[name], f.standings[name]
}

// Dismiss gives a verdict to a job that no worker will take on, or fails with store.ErrHeld.
// What the job holds stays held, for a later cleanup.
func (r *Run) Dismiss(ctx context.Context, name string, status result.Status, why string) error {
	return r.write(ctx, name, func(holder *store.Holder, state *result.State) ([]result.Record, error) {
		switch {
		case state.Finished():
			return nil, nil
		case status == result.Skipped:
			return []result.Record{{Type: result.JobSkipped, Text: why}}, nil
		}
		failure := result.Failure{Stage: cmp.Or(state.Stage, result.StageQueue), Status: status, Message: why}
		finished := []result.Record{{Type: result.JobFinished, Failures: []result.Failure{failure}, Halts: true, Final: true}}
		if !state.Attempt.Admitted() {
			return finished, holder.Release(ctx)
		}
		return finished, nil
	})
}

// WriteOff releases the capacity of a finished job that no worker can clean up. What is left of its cluster is the user's to remove.
func (r *Run) WriteOff(ctx context.Context, name string) error {
	return r.write(ctx, name, func(holder *store.Holder, state *result.State) ([]result.Record, error) {
		if !state.Finished() {
			return nil, store.ErrHeld
		}
		records := []result.Record{{Type: result.Released}, {Type: result.JobPublished}}
		for _, cluster := range state.Tombstones() {
			records = append(records, result.Record{Type: result.ClusterForgotten, Cluster: &cluster})
		}
		return records, holder.Release(ctx)
	})
}

func (r *Run) write(ctx context.Context, name string, decide func(*store.Holder, *result.State) ([]result.Record, error)) error {
	holder, records, err := r.engine.Store.Hold(ctx, r.ID, name)
	if err != nil {
		return err
	}
	defer holder.Close()
	records, err = decide(holder, r.Fold(name, records))
	for i := 0; i < len(records) && err == nil; i++ {
		records[i].Format, records[i].Time = result.Format, time.Now().UTC()
		err = holder.Append(ctx, records[i])
	}
	return err
}

// Due returns the finished jobs that a sweep would work on.
func (r *Run) Due(ctx context.Context, sweep Sweep) ([]Finding, error) {
	due, _, err := r.due(ctx, sweep, true)
	return due, err
}

// Conclude gives its verdict to a run whose jobs have all finished elsewhere. Their results must lie in its folder.
func (r *Run) Conclude(ctx context.Context, aborted bool) Outcome { return r.finish(ctx, aborted) }

// CheckOut refuses a folder for the results of a run that a server executes.
func CheckOut(folder *store.Folder, out string, jobs []string) error {
	if err := checkOut(folder, out, jobs); err != nil {
		return &InputError{err}
	}
	return nil
}

package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/sourcegraph/conc/panics"

	"orchestrator/internal/job"
	"orchestrator/internal/result"
	"orchestrator/internal/run"
	"orchestrator/internal/store"
	"orchestrator/pipelines"
)

// Execute runs every job that has no verdict yet, and finishes the run. Ending the context aborts it.
func (r *Run) Execute(ctx context.Context, watcher Watcher) Outcome {
	plans := make([]pipelines.Job, len(r.jobs))
	for i, stored := range r.jobs {
		plans[i] = stored.Plan
	}
	wait := r.retireAside()
	run.Jobs(ctx, plans, r.Parallel, executor{r, watcher})
	wait()
	return r.finish(context.WithoutCancel(ctx), ctx.Err() != nil)
}

// CheckSecrets makes sure that this process has the secrets of the jobs that are still to run.
func (r *Run) CheckSecrets(ctx context.Context) error {
	var unfinished []store.Job
	for _, stored := range r.jobs {
		state, err := r.State(ctx, stored.Plan.Name)
		if err != nil {
			return err
		}
		if !state.Finished() {
			unfinished = append(unfinished, stored)
		}
	}
	if err := checkSecrets(unfinished); err != nil {
		return &InputError{err}
	}
	return nil
}

// executor runs jobs in this process.
type executor struct {
	*Run
	watcher Watcher
}

func (x executor) Execute(ctx context.Context, plan *pipelines.Job) result.Status {
	return x.hold(ctx, plan.Name, x.watcher, func(held *heldJob) error {
		switch {
		case held.state.Status() == result.Pending && ctx.Err() != nil:
			return held.dismiss(ctx, result.Aborted, "the run was aborted before the job began")
		case !held.state.Finished():
			return held.live(ctx, func(config job.Config) error { return job.Run(ctx, config) })
		case held.state.KeptUntil().IsZero() && job.Orphaned(held.state, time.Now()):
			return held.abandon(ctx, job.Cleanup{})
		}
		x.watcher.notify(held.state.Event(result.Record{Type: result.JobFinished, Time: time.Now()}))
		return nil
	})
}

func (x executor) Skip(ctx context.Context, plan *pipelines.Job, reason string) result.Status {
	return x.hold(ctx, plan.Name, x.watcher, func(held *heldJob) error {
		if held.state.Status() != result.Pending {
			return nil
		}
		return held.record(ctx, result.Record{Type: result.JobSkipped, Text: reason})
	})
}

// hold takes a job, does work on it, publishes its verdict and returns it. A job that this
// process could not bring to a verdict is errored.
func (r *Run) hold(ctx context.Context, name string, watcher Watcher, work func(*heldJob) error) result.Status {
	ctx = context.WithoutCancel(ctx)
	held, err := r.take(ctx, name, watcher)
	state := r.Fold(name, nil)
	if err == nil {
		state = held.state
		if caught := panics.Try(func() { err = held.finish(ctx, work(held)) }); caught != nil {
			err = fmt.Errorf("internal error in job %s, please report it: %v", name, caught.Value)
		}
		if r.shift == nil {
			held.holder.Close()
		}
	}
	r.trouble(err)
	if !state.Finished() && err != nil {
		failure := result.Failure{Stage: result.StageQueue, Status: result.Errored, Message: err.Error()}
		finished := result.Record{Type: result.JobFinished, Time: time.Now().UTC(), Failures: []result.Failure{failure}}
		state.Apply(finished)
		watcher.notify(state.Event(finished))
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.states[name] = state
	return state.Status()
}

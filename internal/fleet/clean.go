package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"
	"github.com/sourcegraph/conc/pool"

	"orchestrator/internal/engine"
	"orchestrator/internal/result"
)

const (
	cleanersAtOnce = 16
	// cleaningWait is how long a routine cleanup is waited for. It goes on after that, and the next looks again.
	cleaningWait = 4 * time.Minute
	// newRun is the age up to which a run that no server answers for may still be on its way in.
	newRun = 10 * time.Minute
)

// Collect has workers tear down what is orphaned or expired, except in the runs that a server is seeing through.
func (x *Executor) Collect(ctx context.Context, spared func(id string) bool) error {
	ctx, cancel := context.WithTimeout(ctx, cleaningWait)
	defer cancel()
	unsettled, err := x.Engine.Store.UnsettledRuns(ctx)
	cleaners := pool.New().WithErrors().WithMaxGoroutines(cleanersAtOnce)
	for _, run := range unsettled {
		cleaners.Go(func() error {
			switch {
			case run.Status != result.Running:
			case time.Since(run.Started) < newRun:
				return nil
			case !spared(run.ID):
				if err := errors.Join(x.Engine.Store.MarkReady(ctx, run.ID), x.Cancel(ctx, run.ID)); err != nil {
					return err
				}
				_, err := x.Execute(ctx, run.ID, func(result.Event) {})
				return err
			}
			findings, err := x.Clean(ctx, run.ID, nil, Cleaning{})
			return errors.Join(err, engine.LogFindings(x.Log, findings))
		})
	}
	return errors.Join(err, cleaners.Wait(), x.dropCopies())
}

// Clean has workers clean up after a run's finished jobs, or after those of them that are named.
func (x *Executor) Clean(ctx context.Context, id string, jobs []string, how Cleaning) ([]engine.Finding, error) {
	run, err := x.Engine.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := run.CheckJobs(jobs...); err != nil {
		return nil, err
	}
	due, err := run.Due(ctx, engine.Sweep{Kept: how.Kept, Jobs: jobs})
	if err != nil {
		return nil, err
	}
	iter.Iterator[engine.Finding]{MaxGoroutines: cleanersAtOnce}.ForEach(due, func(finding *engine.Finding) {
		if err := x.cleanJob(ctx, run, Order{Run: run.ID, Job: finding.Job, Clean: &how}); err != nil {
			finding.Error = err.Error()
		}
	})
	// A job may also have settled by itself, when its host came back.
	outcome, err := run.Outcome(ctx)
	if err == nil && run.Status != result.Running && !run.Settled && (len(due) > 0 || len(outcome.Kept)+len(outcome.Left) == 0) {
		_, err = x.conclude(ctx, run.ID)
	}
	return slices.DeleteFunc(due, func(finding engine.Finding) bool { return finding.Why+finding.Error == "" }), err
}

func (x *Executor) cleanJob(ctx context.Context, run *engine.Run, order Order) error {
	plan, state, standing, err := x.look(ctx, order)
	if err != nil {
		return err
	}
	workers, err := x.Engine.Store.Workers(ctx)
	if err != nil {
		return err
	}
	if need := needOf(plan, state); len(need.among(workers)) == 0 && !standing.Held() {
		if order.Clean.Forget {
			return run.WriteOff(ctx, order.Job)
		}
		return fmt.Errorf("it is waiting for %s", need)
	}
	if err := x.Broker.Send(ctx, order, Route{}, *order.Clean != Cleaning{}); err != nil {
		return err
	}
	if err := x.Broker.Await(ctx, order); err != nil {
		return err
	}
	if state, err = run.State(ctx, order.Job); err != nil || !state.Holding() || !order.Clean.Kept && time.Now().Before(state.KeptUntil()) {
		return err
	}
	if failures := state.Failures(); len(failures) > 0 {
		return errors.New(failures[len(failures)-1].Message)
	}
	return errors.New("its worker's log says why it is still there")
}

package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/chore"
	"orchestrator/internal/engine"
	"orchestrator/internal/result"
	"orchestrator/internal/store"
	"orchestrator/pipelines"
)

const (
	followPause = 200 * time.Millisecond
	// resendPause is how soon an order is sent again that the broker has lost, as after a restore from backup.
	resendPause = time.Minute
	sendTimeout = 10 * time.Second
	// sendersAtOnce keeps a large run from flooding the broker.
	sendersAtOnce = 8
)

// supervisor is the run.Executor of a run whose jobs are elsewhere. It learns all from the database.
type supervisor struct {
	*Executor
	run     *engine.Run
	feed    *engine.Feed
	notify  func(result.Event)
	senders chan struct{}

	// mutex guards feed and the fields below.
	mutex   sync.RWMutex
	workers []store.Worker
	stop    store.Stop
	// looked is closed, and replaced, after each look.
	looked chan struct{}
}

func (x *Executor) supervise(run *engine.Run, notify func(result.Event)) *supervisor {
	return &supervisor{Executor: x, run: run, feed: run.Follow(), notify: notify, senders: make(chan struct{}, sendersAtOnce), looked: make(chan struct{})}
}

// during follows the run while work lasts.
func (s *supervisor) during(ctx context.Context, work func(context.Context)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var following conc.WaitGroup
	defer following.Wait()
	defer cancel(nil)
	if err := s.look(ctx); err != nil {
		return err
	}
	following.Go(func() {
		for chore.Sleep(ctx, followPause) {
			if err := chore.Guarded(func() error { return s.look(ctx) }); err != nil {
				cancel(err)
			}
		}
	})
	work(ctx)
	return context.Cause(ctx)
}

func (s *supervisor) look(ctx context.Context) error {
	workers, workersErr := s.Engine.Store.Workers(ctx)
	stops, stopsErr := s.Engine.Store.Stops(ctx, s.run.ID)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	entries, err := s.feed.Next(ctx)
	if err := errors.Join(workersErr, stopsErr, err); err != nil {
		return err
	}
	for _, entry := range entries {
		s.notify(entry.Event)
	}
	s.workers, s.stop = workers, stops[s.run.ID]
	close(s.looked)
	s.looked = make(chan struct{})
	return nil
}

// sight is what one look showed of a job.
type sight struct {
	status      result.Status
	stage       result.Stage
	held, ended bool
	stopping    bool
	need        need
	// able holds the workers that could take the job.
	able []store.Worker
	next <-chan struct{}
}

func (s *supervisor) see(plan *pipelines.Job) sight {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	state, standing := s.feed.Job(plan.Name)
	need := needOf(plan, state)
	return sight{
		status: state.Status(), stage: state.Stage, held: standing.Held(), ended: ended(state),
		stopping: s.stop > store.GoOn, need: need, able: need.among(s.workers), next: s.looked,
	}
}

// until acts after each look until the job is over, and returns its verdict.
func (s *supervisor) until(ctx context.Context, plan *pipelines.Job, act func(sight) (over bool)) result.Status {
	for ctx.Err() == nil {
		seen := s.see(plan)
		if seen.ended && !seen.held || act(seen) {
			return seen.status
		}
		select {
		case <-ctx.Done():
		case <-seen.next:
		}
	}
	return result.Errored
}

// dismiss is tried again after the next look if it fails, or if a worker came first.
func (s *supervisor) dismiss(ctx context.Context, job string, status result.Status, why string) {
	if err := s.run.Dismiss(ctx, job, status, why); err != nil && !errors.Is(err, store.ErrHeld) && ctx.Err() == nil {
		s.Log.Error("end a job", "run", s.run.ID, "job", job, "error", err)
	}
}

// Skip implements run.Executor.
func (s *supervisor) Skip(ctx context.Context, plan *pipelines.Job, reason string) result.Status {
	return s.until(ctx, plan, func(sight) bool {
		s.dismiss(ctx, plan.Name, result.Skipped, reason)
		return false
	})
}

// Execute implements run.Executor.
func (s *supervisor) Execute(ctx context.Context, plan *pipelines.Job) result.Status {
	d := &dispatch{supervisor: s, order: Order{Run: s.run.ID, Job: plan.Name}}
	return s.until(ctx, plan, func(seen sight) bool { return d.act(ctx, seen) })
}

// dispatch sees to it that one job has a worker.
type dispatch struct {
	*supervisor
	order Order
	// sent is when the order was last sent, and pools the queues in which it may be waiting.
	sent  time.Time
	pools []string
	// stall is what the job has been waiting for, and stalled since when.
	stall   string
	stalled time.Time
}

func (d *dispatch) act(ctx context.Context, seen sight) (over bool) {
	stall := ""
	switch {
	case seen.status == result.Pending && seen.stopping && !seen.held:
		d.dismiss(ctx, d.order.Job, result.Aborted, "the run was aborted before the job began")
		return false
	case !seen.held && len(seen.able) == 0:
		stall, d.pools = seen.need.String(), nil
	case d.send(ctx, seen) != nil && !seen.held:
		stall = "Temporal, which does not answer"
	}
	if stall != d.stall && seen.status.Undecided() && ctx.Err() == nil {
		event := result.Event{Time: time.Now(), Job: d.order.Job, Stage: seen.stage, Status: seen.status, Stalled: stall != ""}
		if event.Stalled {
			event.Text = "waiting for " + stall
			d.Log.Warn("a job is "+event.Text, "run", d.order.Run, "job", d.order.Job)
		}
		d.notify(event)
	}
	if d.stall == "" {
		d.stalled = time.Now()
	}
	waited := time.Since(d.stalled)
	switch d.stall = stall; {
	case stall == "":
	case !seen.status.Undecided():
		// Its order stays, so the first worker that can cleans up and writes its folder.
		return true
	case waited > d.Patience:
		d.dismiss(ctx, d.order.Job, result.Errored, fmt.Sprintf("the worker_timeout of %s passed while waiting for %s", pipelines.Duration(d.Patience), stall))
	case seen.stopping && waited > d.Engine.Store.Lease():
		d.dismiss(ctx, d.order.Job, result.Aborted, "the run was aborted while the job was waiting for "+stall)
	}
	return false
}

// send sends the order if it has not been, or may lie in a queue that nobody reads any more.
func (d *dispatch) send(ctx context.Context, seen sight) error {
	var route Route
	var pools []string
	stranded := false
	if seen.status == result.Pending && !seen.held {
		for _, worker := range seen.able {
			pools = append(pools, poolQueue(worker))
		}
		route = seen.need.poolFor(seen.able)
		stranded = d.pools == nil || slices.ContainsFunc(d.pools, func(pool string) bool { return !slices.Contains(pools, pool) })
	}
	if !stranded && time.Since(d.sent) < resendPause {
		return nil
	}
	d.senders <- struct{}{}
	defer func() { <-d.senders }()
	limited, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := d.Broker.Send(limited, d.order, route, stranded); err != nil {
		chore.Sleep(ctx, time.Second)
		return err
	}
	if d.sent = time.Now(); pools != nil {
		d.pools = pools
	}
	return nil
}

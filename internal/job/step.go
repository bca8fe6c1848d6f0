package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

// step runs a step wherever it is due, and returns its verdict.
func (r *runner) step(ctx context.Context, step pipelines.Step, when string) result.Status {
	turns, status := r.turns(ctx, step, when)
	for _, nodes := range turns {
		status = result.Worse(status, r.runOn(ctx, step, when, nodes))
		if status.Bad() && !cleansUp(step) {
			break
		}
	}
	return status
}

// turns returns the sets of nodes that a step runs on, one set after another; the orchestrator's
// machine is the node "". With no turns, the status says why.
func (r *runner) turns(ctx context.Context, step pipelines.Step, when string) ([][]string, result.Status) {
	if ctx.Err() != nil {
		return nil, result.Aborted
	}
	if step.Skip != "" {
		return nil, r.skip(step, when, step.Skip)
	}
	if len(step.On) == 0 {
		return [][]string{{""}}, result.Skipped
	}
	if !r.machines {
		return nil, r.skip(step, when, "the cluster has no machines to run it on")
	}
	nodes, err := r.Site.Nodes(ctx, step.On)
	if err != nil {
		if ctx.Err() == nil {
			r.against(step, result.Failure{Status: result.Errored, Message: fmt.Sprintf("%s %s: %v", step.Kind, step.Name, err)}, halts)
		}
		return nil, result.Errored
	}
	if len(nodes) == 0 {
		return nil, r.skip(step, when, "all its nodes have been deleted")
	}
	if !step.Rolling {
		return [][]string{nodes}, result.Skipped
	}
	turns := make([][]string, len(nodes))
	for i := range nodes {
		turns[i] = nodes[i : i+1]
	}
	return turns, result.Skipped
}

// skip records, once, that a step does not run. The plan's own reason comes first.
func (r *runner) skip(step pipelines.Step, when, reason string) result.Status {
	done, id := r.executions(result.StepID{Kind: string(step.Kind), Name: step.Name, When: when})
	if len(done) == 0 {
		now := time.Now().UTC()
		r.record(result.Record{Type: result.StepChanged, Step: &result.Step{
			StepID: id, Status: result.Skipped, Reason: cmp.Or(step.Skip, reason), Started: now, Finished: now, Optional: step.Optional,
		}})
	}
	return result.Skipped
}

// runOn runs a step on nodes at once, and again where it has retries left.
func (r *runner) runOn(ctx context.Context, step pipelines.Step, when string, nodes []string) result.Status {
	var all []result.StepID
	for _, node := range nodes {
		for shard := range max(step.Shards, 1) {
			id := result.StepID{Kind: string(step.Kind), Name: step.Name, When: when, Node: node}
			if step.Shards > 1 {
				id.Shard = &shard
			}
			all = append(all, id)
		}
	}
	for round := 0; ctx.Err() == nil; round++ {
		var due []result.StepID
		for _, id := range all {
			if done, next := r.executions(id); owed(step, done, round) {
				due = append(due, next)
			}
		}
		if len(due) == 0 {
			break
		}
		r.execute(ctx, step, all, due)
	}
	return r.judgeStep(ctx, step, all)
}

// owed reports whether a step that has had these executions gets another.
func owed(step pipelines.Step, done []result.Step, round int) bool {
	if len(done) == 0 {
		return true
	}
	last := done[len(done)-1]
	switch {
	case !last.Status.Bad():
		return false
	case step.Kind == pipelines.Teardown:
		// Each gc tries afresh.
		return round <= step.Retries
	case cutOff(last):
		return step.Kind == pipelines.Suite || step.Kind == pipelines.Collect || step.Retries > 0
	}
	failures := 0
	for _, execution := range done {
		if !cutOff(execution) {
			failures++
		}
	}
	return failures <= step.Retries
}

func cutOff(step result.Step) bool { return step.Interrupted || step.Status == result.Aborted }

func cleansUp(step pipelines.Step) bool {
	return step.Kind == pipelines.Collect || step.Kind == pipelines.Teardown
}

// execute runs the due executions of a step, between their intents and their outcomes.
func (r *runner) execute(ctx context.Context, step pipelines.Step, all, due []result.StepID) {
	if step.Kind != pipelines.Suite || due[0].When != pipelines.During {
		r.enter(result.Stage(step.Kind))
	}
	open := map[string]result.Step{}
	for _, id := range due {
		intent := result.Step{StepID: id, Status: result.Running, Started: time.Now().UTC(), Optional: step.Optional}
		open[id.Folder()] = intent
		r.record(result.Record{Type: result.StepChanged, Step: &intent})
	}
	var mutex sync.Mutex
	done := func(outcome result.Step) {
		mutex.Lock()
		defer mutex.Unlock()
		delete(open, outcome.Folder())
		r.amend(ctx, step, all, &outcome)
		r.record(result.Record{Type: result.StepChanged, Step: &outcome})
	}
	defer func() {
		for _, id := range due {
			if outcome, ok := open[id.Folder()]; ok {
				outcome.Status, outcome.Finished = result.Aborted, time.Now()
				done(outcome)
			}
		}
	}()
	if ctx.Err() == nil {
		r.Site.Run(ctx, step, due, done)
	}
}

// amend adds to an outcome what only the job knows.
func (r *runner) amend(ctx context.Context, step pipelines.Step, all []result.StepID, outcome *result.Step) {
	outcome.Started, outcome.Finished = outcome.Started.UTC(), outcome.Finished.UTC()
	if len(outcome.Values) > 0 {
		if err := r.Site.AddValues(outcome.Values); err != nil {
			outcome.Status, outcome.Reason = result.Errored, err.Error()
		}
	}
	switch {
	case ctx.Err() != nil && (outcome.Status == result.Aborted || outcome.Status == result.Passed):
		// A step that was told to stop may exit 0 without having done its work.
		outcome.Status, outcome.Reason = r.interruption(ctx)
	case outcome.Status == result.Aborted:
		outcome.Status, outcome.Reason = result.Errored, cmp.Or(outcome.Reason, "its outcome is unknown")
	case outcome.Status == result.Passed && step.MinTests > 0:
		if ran, whole := r.testsRan(all, *outcome); whole && ran < step.MinTests {
			outcome.Status, outcome.Reason = result.Failed, fmt.Sprintf("%d tests ran, and min_tests is %d", ran, step.MinTests)
		}
	}
}

// testsRan adds up the tests of a suite's shards and nodes. The sum is whole if all others have passed.
func (r *runner) testsRan(all []result.StepID, newest result.Step) (ran int, whole bool) {
	for _, id := range all {
		done, _ := r.executions(id)
		last := done[len(done)-1]
		if last.Folder() == newest.Folder() {
			last = newest
		}
		if last.Status != result.Passed {
			return 0, false
		}
		ran += last.Tests.Ran()
	}
	return ran, true
}

// judgeStep returns the worst of the last executions, and holds the bad ones against the job.
func (r *runner) judgeStep(ctx context.Context, step pipelines.Step, all []result.StepID) result.Status {
	status := result.Skipped
	for _, id := range all {
		done, _ := r.executions(id)
		if len(done) == 0 {
			status = result.Aborted
			continue
		}
		last := done[len(done)-1]
		status = result.Worse(status, last.Status)
		// What a crash cut off, and what was stopped for another's failure, says nothing by itself.
		stopped := cutOff(last) && ctx.Err() != nil && (last.Interrupted || errors.Is(context.Cause(ctx), errUpgradeFailed))
		if !last.Status.Bad() || stopped {
			continue
		}
		then := halts
		if step.Kind == pipelines.Suite || (step.ContinueOnFailure && last.Status == result.Failed) {
			then = goesOn
		} else if last.Interrupted {
			then = final
		}
		message := fmt.Sprintf("%s %s: %s", last.StepID, last.Status, last.Reason)
		r.against(step, result.Failure{Status: last.Status, Message: message, Step: &last.StepID}, then)
	}
	return status
}

// against holds a step's failure against the job, or only reports it.
func (r *runner) against(step pipelines.Step, failure result.Failure, then consequence) {
	failure.Stage = result.Stage(step.Kind)
	switch {
	case step.Optional || step.Kind == pipelines.Collect:
		r.warnf("%s", failure.Message)
	case step.Kind == pipelines.Teardown:
		failure.Status = result.Errored
		r.blame(failure, final)
	default:
		r.blame(failure, then)
	}
}

func (r *runner) executions(id result.StepID) ([]result.Step, result.StepID) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.State.Executions(id)
}

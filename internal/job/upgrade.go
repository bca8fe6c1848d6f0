package job

import (
	"context"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

// upgrades runs each upgrade with its gate and its suites, beside the suites "during".
func (r *runner) upgrades(ctx context.Context) bool {
	steps := r.Job.StepsOf(pipelines.Upgrade)
	if len(steps) == 0 {
		return true
	}
	var during conc.WaitGroup
	defer during.Wait()
	upgrading, stop := context.WithCancelCause(ctx)
	defer stop(errUpgradeFailed)
	during.Go(func() { r.suites(upgrading, pipelines.During) })

	for i, step := range steps {
		r.when.Store(new(pipelines.During))
		ran, ok := r.upgrade(ctx, step)
		if !ok {
			return false
		}
		after := pipelines.AfterUpgrade(step.Name)
		if i == len(steps)-1 {
			r.when.Store(&after)
			if err := r.Site.UpgradeDone(); err != nil {
				r.blame(result.Failure{Stage: result.Stage(pipelines.Upgrade), Status: result.Errored, Message: err.Error()}, halts)
				return false
			}
			r.awaitDuring(&during)
		}
		if ran {
			r.suites(ctx, after)
			continue
		}
		for _, suite := range r.suitesAt(after) {
			r.skip(suite, after, "upgrade "+step.Name+" was skipped")
		}
	}
	return ctx.Err() == nil
}

func (r *runner) awaitDuring(during *conc.WaitGroup) {
	var names []string
	for _, step := range look(r, (*result.State).Steps) {
		if step.Status == result.Running {
			names = append(names, step.String())
		}
	}
	if len(names) > 0 {
		r.enter(result.Stage(pipelines.Suite))
		r.note("waiting for " + firstFew(names) + " to end, now that $UPGRADE_DONE exists")
	}
	during.Wait()
}

// upgrade runs one upgrade up to its gate. In a rolling one, ready must hold after each node.
func (r *runner) upgrade(ctx context.Context, step pipelines.Step) (ran, ok bool) {
	turns, status := r.turns(ctx, step, "")
	if len(turns) == 0 {
		return false, !status.Bad() || (step.Optional && ctx.Err() == nil)
	}
	for i, nodes := range turns {
		status := r.runOn(ctx, step, "", nodes)
		tolerated := step.Optional || (step.ContinueOnFailure && status == result.Failed)
		if status.Bad() && !tolerated {
			return true, false
		}
		if i < len(turns)-1 && !r.pass(ctx, r.nodeGate(step, nodes[0])) {
			return true, false
		}
	}
	return true, r.pass(ctx, r.upgradeGate(step))
}

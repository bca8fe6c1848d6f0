package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

type suiteOutcome struct {
	suite  pipelines.Step
	status result.Status
}

// suites runs the suites of one time in parallel, and reports whether none failed the job.
// An exclusive suite waits until nothing else runs or can start.
func (r *runner) suites(ctx context.Context, when string) bool {
	if when != pipelines.During {
		r.when.Store(&when)
	}
	waiting := r.suitesAt(when)
	verdicts := map[string]result.Status{}
	for _, suite := range waiting {
		verdicts[suite.Name] = result.Pending
	}
	var group conc.WaitGroup
	defer group.Wait()
	outcomes := make(chan suiteOutcome, len(waiting))
	running, passed := 0, true
	start := func(suite pipelines.Step) {
		running++
		unmet := unmetNeed(suite, verdicts)
		group.Go(func() {
			ended := suiteOutcome{suite, result.Errored}
			defer func() { outcomes <- ended }()
			if unmet != "" && ctx.Err() == nil {
				ended.status = r.skip(suite, when, unmet)
			} else {
				ended.status = r.step(ctx, suite, when)
			}
		})
	}
	free := func(suite pipelines.Step) bool {
		return !slices.ContainsFunc(suite.Needs, func(name string) bool { return verdicts[name] == result.Pending })
	}
	for {
		waiting = slices.DeleteFunc(waiting, func(suite pipelines.Step) bool {
			starts := free(suite) && !suite.Exclusive
			if starts {
				start(suite)
			}
			return starts
		})
		if running == 0 {
			next := slices.IndexFunc(waiting, free)
			if next < 0 {
				return passed && ctx.Err() == nil
			}
			start(waiting[next])
			waiting = slices.Delete(waiting, next, next+1)
		}
		ended := <-outcomes
		running--
		verdicts[ended.suite.Name] = ended.status
		passed = passed && (!ended.status.Bad() || ended.suite.Optional)
	}
}

func (r *runner) suitesAt(when string) []pipelines.Step {
	return slices.DeleteFunc(r.Job.StepsOf(pipelines.Suite), func(step pipelines.Step) bool { return !slices.Contains(step.When, when) })
}

// unmetNeed says which of the suites that one needs did not pass.
func unmetNeed(suite pipelines.Step, verdicts map[string]result.Status) string {
	for _, name := range suite.Needs {
		if status, beside := verdicts[name]; beside && status != result.Passed {
			return fmt.Sprintf("needs suite %s, which %s", name, status.Past())
		}
	}
	return ""
}

package cli

import (
	"context"
	"fmt"

	"orchestrator/internal/engine"
	"orchestrator/internal/report"
	"orchestrator/internal/result"
)

// present prints a run's outcome. It has just ended under apply and resume, and not under show.
func (a *app) present(_ context.Context, _ *engine.Engine, run *engine.Run, outcome engine.Outcome, asJSON, justEnded bool) (err error) {
	if asJSON {
		err = printJSON(a.stdout, outcome.Run)
	} else {
		err = report.Summary(a.stdout, report.StyleFor(a.stdout), outcome.Run)
	}
	for _, problem := range outcome.Errors {
		fmt.Fprintln(a.stderr, "orchestrator:", result.Plain(problem))
	}
	switch {
	case !justEnded && run.Live():
	case outcome.Status == result.Running:
		fmt.Fprintf(a.stderr, "the run's orchestrator is gone: `%s` goes on with it, and `%s` cleans up\n", a.advice("resume "+run.ID), a.advice("gc"))
	case len(outcome.Left) > 0:
		fmt.Fprintf(a.stderr, "%s not cleaned up: `%s` tries again\n", report.Count(len(outcome.Left), "job"), a.advice("gc"))
	}
	return err
}

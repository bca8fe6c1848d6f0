package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"orchestrator/internal/engine"
	"orchestrator/internal/history"
	"orchestrator/internal/report"
	"orchestrator/internal/result"
)

// present prints a run's outcome. It has just ended under apply and resume, and not under show.
func (a *app) present(ctx context.Context, e *engine.Engine, run *engine.Run, outcome engine.Outcome, asJSON, justEnded bool) (err error) {
	var warning error
	if !justEnded {
		warning = history.Annotate(ctx, e.Store, &outcome.Run)
	} else if path := os.Getenv("GITHUB_STEP_SUMMARY"); path != "" {
		warning = report.AppendStepSummary(path, outcome.Run)
	}
	if warning != nil {
		fmt.Fprintln(a.stderr, "warning:", warning)
	}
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

// rerun returns the words of a command that plans the same jobs from any folder. It names no job and no results folder.
func (a *app) rerun(pipeline string, flags planFlags) []string {
	words := []string{"orchestrator", "apply", pipeline}
	addPath := func(flag, path string) {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			words = append(words, flag, absolute)
		}
	}
	for _, file := range flags.varFiles {
		addPath("--var-file", file)
	}
	for _, assignment := range flags.vars {
		words = append(words, "--var", assignment)
	}
	addPath("--state", a.state)
	return words
}

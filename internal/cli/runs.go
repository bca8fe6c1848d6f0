package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orchestrator/internal/engine"
	"orchestrator/internal/report"
	"orchestrator/internal/result"
	"orchestrator/internal/store"
)

// interrupted is how `runs` shows a run that has no verdict and no process.
const interrupted result.Status = "interrupted"

type runLine struct {
	Run      string        `json:"run"`
	Status   result.Status `json:"status"`
	Pipeline string        `json:"pipeline"`
	Out      string        `json:"out"`
	Started  time.Time     `json:"started"`
	Finished time.Time     `json:"finished,omitzero"`
	// Kept and Orphaned name the jobs that still hold something.
	Kept     []string `json:"kept,omitempty"`
	Orphaned []string `json:"orphaned,omitempty"`
}

func (a *app) runsCommand() *cobra.Command {
	var limit int
	var asJSON bool
	command := &cobra.Command{
		Use:     "runs",
		Short:   "List the newest runs, and what they still hold",
		Example: "  orchestrator runs --limit 5",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if limit < 0 {
				return usagef("--limit is %d: give a number from 1, or 0 for all runs", limit)
			}
			if limit == 0 {
				limit = -1
			}
			return a.withEngine(command.Context(), func(e *engine.Engine) error {
				runs, err := e.Store.Runs(command.Context(), limit)
				if err != nil {
					return err
				}
				lines := make([]runLine, len(runs))
				for i, run := range runs {
					if lines[i], err = describeRun(command.Context(), e, run); err != nil {
						return err
					}
				}
				return a.printRuns(lines, asJSON)
			})
		},
	}
	command.Flags().IntVar(&limit, "limit", 50, "most runs to list; 0 lists all")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func describeRun(ctx context.Context, e *engine.Engine, stored store.Run) (runLine, error) {
	line := runLine{Run: stored.ID, Status: stored.Status, Pipeline: stored.Pipeline, Out: stored.Out, Started: stored.Started, Finished: stored.Finished}
	if stored.Settled {
		return line, nil
	}
	// Looked at first: a run that ends in between then shows its verdict.
	live := e.Store.RunLive(stored.ID)
	run, err := e.Open(ctx, stored.ID)
	if err != nil {
		return line, err
	}
	outcome, err := run.Outcome(ctx)
	line.Status, line.Finished, line.Kept = run.Status, run.Finished, outcome.Kept
	if !live {
		line.Orphaned = outcome.Left
		if run.Status == result.Running {
			line.Status = interrupted
		}
	}
	return line, err
}

func (a *app) printRuns(lines []runLine, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, map[string][]runLine{"runs": lines})
	}
	if len(lines) == 0 {
		_, err := fmt.Fprintln(a.stderr, "no runs yet: `orchestrator apply PATH` starts one")
		return err
	}
	var rows [][]string
	for _, line := range lines {
		var took string
		if !line.Finished.IsZero() {
			took = line.Finished.Sub(line.Started).Round(time.Second).String()
		}
		var holds []string
		if len(line.Kept) > 0 {
			holds = append(holds, fmt.Sprintf("%d kept", len(line.Kept)))
		}
		if len(line.Orphaned) > 0 {
			holds = append(holds, fmt.Sprintf("%d orphaned", len(line.Orphaned)))
		}
		rows = append(rows, []string{line.Run, string(line.Status), line.Started.Local().Format(time.DateTime), took, strings.Join(holds, ", "), report.ShortPath(line.Pipeline)})
	}
	_, err := fmt.Fprint(a.stdout, report.StyleFor(a.stdout).Table([]string{"RUN", "STATUS", "STARTED", "TOOK", "HOLDS", "PIPELINE"}, rows))
	return err
}

func (a *app) showCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "show RUN",
		Short:   "Show a run's result, or how far it has come",
		Example: "  orchestrator show last",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.withRun(ctx, args[0], func(e *engine.Engine, run *engine.Run) error {
				outcome, err := run.Outcome(ctx)
				if err != nil {
					return err
				}
				return a.present(ctx, e, run, outcome, asJSON, false)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the result as result.json has it")
	return command
}

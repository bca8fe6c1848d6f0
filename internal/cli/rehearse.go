package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"orchestrator/internal/git"
	"orchestrator/internal/pluginhost"
	"orchestrator/internal/rehearse"
	"orchestrator/internal/report"
	"orchestrator/internal/result"
)

type rehearseFlags struct {
	planFlags
	runFlags
	base  string
	limit int
	list  bool
}

// rehearsal is what `rehearse --list --json` prints.
type rehearsal struct {
	Format    int            `json:"format"`
	Base      string         `json:"base"`
	Jobs      []rehearse.Job `json:"jobs"`
	Removed   []string       `json:"removed"`
	Unclaimed []string       `json:"unclaimed"`
}

func (a *app) rehearseCommand() *cobra.Command {
	var flags rehearseFlags
	command := &cobra.Command{
		Use:   "rehearse PATH --base REF",
		Short: "Run the jobs that a change affects",
		Long: `Plan the pipeline as it is in the working tree and as it was where HEAD left REF, and run the jobs
that are new or would now do something else, with all that they need.`,
		Example: "  orchestrator rehearse ci --base origin/main --list\n  orchestrator rehearse ci --base origin/main --limit 20",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.rehearse(command.Context(), args[0], flags)
		},
	}
	flags.planFlags.register(command)
	flags.runFlags.register(command)
	command.Flags().StringVar(&flags.base, "base", "", "the branch, tag or commit (`ref`) that the change is for")
	command.Flags().IntVar(&flags.limit, "limit", rehearse.DefaultLimit, "most affected jobs to run, not counting those that they need; 0 for all")
	command.Flags().BoolVar(&flags.list, "list", false, "only say which jobs are affected, and why")
	return command
}

func (a *app) rehearse(ctx context.Context, path string, flags rehearseFlags) error {
	if flags.base == "" {
		return usagef("name the branch that the change is for, as in --base origin/main")
	}
	if flags.limit < 0 {
		return usagef("--limit is %d: give a number of jobs, or 0 for all", flags.limit)
	}
	spec, err := flags.spec(path)
	if err != nil {
		return err
	}
	plugins := pluginhost.New()
	defer plugins.Close()
	change, err := a.planChange(ctx, plugins, path, flags)
	if err != nil {
		return err
	}
	head, err := flags.choose(change.head)
	if err != nil {
		return err
	}
	found := rehearsal{result.Format, change.commit, rehearse.Affected(change.base, head), rehearse.Removed(change.base, change.head), change.unclaimed}
	rehearse.Choose(found.Jobs, flags.limit)
	switch {
	case flags.list && flags.asJSON:
		return printJSON(a.stdout, found)
	case flags.list:
		return found.write(a.stdout, true)
	}
	if err := found.write(a.stderr, false); err != nil {
		return err
	}
	// What has not been merged must not count as a job's past.
	spec.Trigger.Type, spec.Rerun = result.Presubmit, a.rerun(spec.Pipeline, flags.planFlags)
	if len(found.Jobs) > 0 {
		return a.apply(ctx, plugins, head.Only(rehearse.Selected(found.Jobs)), spec, flags.asJSON)
	}
	if flags.asJSON {
		return printJSON(a.stdout, result.Run{Format: result.Format, Status: result.Passed, Pipeline: spec.Pipeline, Trigger: spec.Trigger, Jobs: []result.Job{}})
	}
	return nil
}

// write gives the reasons of the jobs that are left out only if whole is set.
func (r rehearsal) write(to io.Writer, whole bool) error {
	var text strings.Builder
	describe := func(selected bool) {
		for _, job := range r.Jobs {
			if job.Selected == selected {
				text.WriteString("  " + job.Name + "\n")
				printLines(&text, "      ", oneLineEach(job.Reasons))
			}
		}
	}
	var left []string
	for _, job := range r.Jobs {
		if !job.Selected {
			left = append(left, job.Name)
		}
	}
	if len(r.Jobs) == 0 {
		fmt.Fprintf(&text, "The change since %s affects no job.\n", git.Short(r.Base))
	} else {
		fmt.Fprintf(&text, "The change since %s affects %s:\n", git.Short(r.Base), report.Count(len(r.Jobs), "job"))
		describe(true)
	}
	if len(left) > 0 {
		fmt.Fprintf(&text, "Left out, over the limit of %d (--limit %d runs all):\n", len(r.Jobs)-len(left), len(r.Jobs))
		if whole {
			describe(false)
		} else {
			const most = 20
			printLines(&text, "  ", left[:min(len(left), most)])
			if len(left) > most {
				fmt.Fprintf(&text, "  and %d more, which --list names\n", len(left)-most)
			}
		}
	}
	if whole && len(r.Removed) > 0 {
		text.WriteString("Removed:\n")
		printLines(&text, "  ", r.Removed)
	}
	if whole && len(r.Unclaimed) > 0 {
		text.WriteString("Changed files that no job claims (name one in a step's inputs if it matters):\n")
		printLines(&text, "  ", oneLineEach(r.Unclaimed))
	}
	_, err := io.WriteString(to, text.String())
	return err
}

func oneLineEach(texts []string) []string {
	lines := make([]string, len(texts))
	for i, text := range texts {
		lines[i] = result.OneLine(text)
	}
	return lines
}

package cli

import (
	"fmt"
	"io"
	"path"
	"time"

	"github.com/spf13/cobra"

	"orchestrator/internal/history"
	"orchestrator/pipelines"
)

func (a *app) historyCommands() []*cobra.Command {
	return []*cobra.Command{a.searchCommand(), a.compareCommand(), a.importCommand(), a.pruneCommand()}
}

// ago returns the time that lies a --max-age back.
func ago(maxAge string) (time.Time, error) {
	age, err := pipelines.ParseDuration(maxAge)
	if err != nil {
		return time.Time{}, usagef("--max-age: %w", err)
	}
	return time.Now().Add(-age.Std()), nil
}

func selectHistory(jobs []string, maxAge string) (selection history.Selection, err error) {
	for _, glob := range jobs {
		if _, err := path.Match(glob, ""); err != nil {
			return selection, usagef("%q is not a job's name or a glob such as 'upgrade-*': %w", glob, err)
		}
	}
	if selection.Jobs = jobs; maxAge != "" {
		selection.Since, err = ago(maxAge)
	}
	return selection, err
}

func printLines(to io.Writer, prefix string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(to, prefix+line)
	}
}

package cli

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	// invocation is an example's use of the orchestrator, up to where the shell takes over.
	invocation = regexp.MustCompile(`orchestrator ((?:'[^']*'|"[^"]*"|[^|)>#&\n])*)`)
	shellWord  = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

func newRoot() *cobra.Command { return (&app{stdout: io.Discard, stderr: io.Discard}).rootCommand() }

func TestEveryCommandsHelpHasAnExampleThatParses(t *testing.T) {
	for queue := []*cobra.Command{newRoot()}; len(queue) > 0; queue = queue[1:] {
		command := queue[0]
		queue = append(queue, command.Commands()...)
		if command.Hidden {
			continue
		}
		if !strings.Contains(command.Example, command.CommandPath()) || !strings.Contains(command.UsageString(), "Examples:") {
			t.Errorf("`%s --help` shows no example of it", command.CommandPath())
		}
		for _, example := range invocation.FindAllStringSubmatch(strings.ReplaceAll(command.Example, "\\\n", ""), -1) {
			if err := parse(example[1]); err != nil {
				t.Errorf("the example `%s`: %v", example[0], err)
			}
		}
	}
}

func parse(line string) error {
	words := shellWord.FindAllString(line, -1)
	for i := range words {
		words[i] = strings.Trim(words[i], `'"`)
	}
	command, rest, err := newRoot().Find(words)
	if err != nil {
		return err
	}
	if err := command.ParseFlags(rest); err != nil {
		return err
	}
	if err := command.ValidateRequiredFlags(); err != nil {
		return err
	}
	return command.ValidateArgs(command.Flags().Args())
}

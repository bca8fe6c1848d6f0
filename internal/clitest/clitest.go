// Package clitest runs the command line from tests, with all its state in temporary folders.
package clitest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"orchestrator/internal/cli"
)

// Main runs a package's tests with the test binary on PATH as "orchestrator".
func Main(m *testing.M) {
	testscript.Main(m, map[string]func(){"orchestrator": func() { os.Exit(cli.Main()) }})
}

// Params returns the settings for the scripts in a folder. It adds one command:
//
//	exits CODE PROGRAM ARG...   runs a program and demands that exit code
func Params(dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, Isolated(env.WorkDir)...)
			return nil
		},
	}
}

// Isolated returns the variables that keep all that the orchestrator stores inside one folder.
func Isolated(dir string) []string {
	return []string{
		"ORCHESTRATOR_STATE=" + filepath.Join(dir, ".state"),
		"ORCHESTRATOR_LOCAL_DIR=" + filepath.Join(dir, ".nodes"),
		// The race detector otherwise sleeps for a second in every process that exits.
		"GORACE=atexit_sleep_ms=0",
	}
}

func exits(script *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		script.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	want, err := strconv.Atoi(args[0])
	script.Check(err)
	got := 0
	err = script.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		script.Check(err)
	}
	if got != want {
		script.Fatalf("exit code %d, want %d", got, want)
	}
}

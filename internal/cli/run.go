package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"orchestrator/internal/check/kube"
	"orchestrator/internal/engine"
	"orchestrator/internal/pluginhost"
	"orchestrator/internal/report"
	"orchestrator/internal/store"
)

func (a *app) runCommands() []*cobra.Command {
	return []*cobra.Command{
		a.applyCommand(), a.resumeCommand(), a.runsCommand(), a.showCommand(), a.logsCommand(),
		a.sshCommand(), a.nodeCommand(), a.destroyCommand(), a.gcCommand(),
	}
}

// stateDir returns the folder of the store.
func (a *app) stateDir() (string, error) { return a.stateDirOr("orchestrator") }

// stateDirOr takes the name of the default folder. A fleet's processes have their own, which no other command can use.
func (a *app) stateDirOr(name string) (string, error) {
	if dir := cmp.Or(a.state, os.Getenv("ORCHESTRATOR_STATE")); dir != "" {
		return dir, nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, name), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", usagef("no folder for the store (%w): name one with --state", err)
	}
	return filepath.Join(home, ".local", "state", name), nil
}

// openEngine opens the store. The caller closes it, and the plugins.
func (a *app) openEngine(ctx context.Context, plugins *pluginhost.Host) (*engine.Engine, error) {
	dir, err := a.stateDir()
	if err != nil {
		return nil, err
	}
	opened, err := store.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &engine.Engine{Store: opened, Plugins: plugins, Inherit: os.Environ(), Kubernetes: kube.Observer}, nil
}

// withEngine runs work with the store open, and ends the plugins after it.
func (a *app) withEngine(ctx context.Context, work func(*engine.Engine) error) error {
	plugins := pluginhost.New()
	defer plugins.Close()
	opened, err := a.openEngine(ctx, plugins)
	if err != nil {
		return err
	}
	defer opened.Store.Close()
	return asUsage(work(opened))
}

// withRun runs work on the run that an argument names.
func (a *app) withRun(ctx context.Context, id string, work func(*engine.Engine, *engine.Run) error) error {
	return a.withEngine(ctx, func(e *engine.Engine) error {
		run, err := e.Open(ctx, id)
		if err != nil {
			return err
		}
		defer run.Close()
		return work(e, run)
	})
}

// asUsage gives a refusal of the user's input its exit code.
func asUsage(err error) error {
	if _, refused := errors.AsType[*engine.InputError](err); refused {
		return usagef("%w", err)
	}
	return err
}

// advice words a command for the user to run on this store.
func (a *app) advice(words string) string {
	if a.state == "" {
		return "orchestrator " + words
	}
	return fmt.Sprintf("orchestrator %s --state %s", words, report.ShellWord(a.state))
}

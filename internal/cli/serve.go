package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"orchestrator/hcl"
	"orchestrator/internal/engine"
	"orchestrator/internal/pluginhost"
	"orchestrator/internal/server"
)

func (a *app) serverCommands() []*cobra.Command {
	return []*cobra.Command{a.rehearseCommand(), a.scheduleCommand(), a.serveCommand()}
}

type serveFlags struct {
	planFlags
	listen        string
	check, asJSON bool
}

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve CONFIG",
		Short: "Run pipelines on schedules and on pull requests, with a dashboard and an API",
		Long: `Run the pipelines that a configuration names, on their schedules and on pull requests, with a dashboard and an API.
A first SIGTERM or Ctrl-C starts nothing new and waits for the runs. A second aborts them. A third leaves at once.`,
		Example: "  orchestrator serve server.hcl\n  orchestrator serve server.hcl --check",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.withEngineFor(command.Context(), args[0], flags, func(e *engine.Engine, config *hcl.Server) error {
				return a.serve(command.Context(), e, config, flags)
			})
		},
	}
	flags.registerVars(command)
	command.Flags().StringVar(&flags.listen, "listen", "", "`address` to listen on, in place of the configuration's")
	command.Flags().BoolVar(&flags.check, "check", false, "only check the configuration")
	command.Flags().BoolVar(&flags.asJSON, "json", false, "log in JSON")
	return command
}

// withEngineFor reads a server's configuration, and only then opens the store.
func (a *app) withEngineFor(ctx context.Context, path string, flags serveFlags, work func(*engine.Engine, *hcl.Server) error) error {
	plugins := pluginhost.New()
	config, diagnostics := hcl.LoadServer(path, flags.options(ctx, plugins))
	// These plugins were started with the server's credentials still in the environment.
	plugins.Close()
	if err := a.printDiagnostics(diagnostics); err != nil {
		return err
	}
	if flags.check {
		_, err := fmt.Fprintf(a.stdout, "The configuration is valid: %s.\n", counted(len(config.Sources), "source"))
		return err
	}
	config.Listen = cmp.Or(flags.listen, config.Listen)
	return a.withEngine(ctx, func(e *engine.Engine) error { return work(e, config) })
}

func (a *app) serve(ctx context.Context, e *engine.Engine, config *hcl.Server, flags serveFlags) error {
	log := slog.New(slog.NewTextHandler(a.stderr, nil))
	if flags.asJSON {
		log = slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	draining, abort, stop := a.catchServerSignals(ctx, log)
	defer stop()
	s, err := server.New(server.Options{
		Config: config, Store: e.Store, Executor: &server.Local{Engine: e, Log: log}, Log: log,
		Planning: func(ctx context.Context) hcl.Options { return planFlags{}.options(ctx, e.Plugins) },
	})
	if _, refused := errors.AsType[*server.ConfigError](err); refused {
		return usagef("%w", err)
	} else if err != nil {
		return err
	}
	e.Inherit = server.StepEnviron(config)
	fmt.Fprintf(a.stdout, "The dashboard is at %s/\n", s.URL())
	return s.Run(draining, abort)
}

// catchServerSignals ends the context on the first signal, closes abort on the second, and leaves on the third.
func (a *app) catchServerSignals(ctx context.Context, log *slog.Logger) (_ context.Context, abort chan struct{}, stop func()) {
	ctx, drain := context.WithCancel(ctx)
	abort = make(chan struct{})
	caught := make(chan os.Signal, 8)
	// A server outlives its terminal, and whoever reads its log.
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE, syscall.SIGHUP)
	go func() {
		count, last := 0, time.Time{}
		for received := range caught {
			if received == syscall.SIGPIPE || received == syscall.SIGHUP || time.Since(last) < echo {
				continue
			}
			last = time.Now()
			switch count++; count {
			case 1:
				log.Info("stopping once the runs have ended; signal again to abort them")
				drain()
			case 2:
				log.Info("aborting the runs and tearing them down; signal again to leave at once")
				close(abort)
			default:
				log.Warn("leaving without cleaning up; the next start, or `" + a.advice("gc") + "`, does that")
				os.Exit(exitAborted)
			}
		}
	}()
	return ctx, abort, func() {
		signal.Stop(caught)
		close(caught)
		drain()
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"orchestrator/hcl"
	"orchestrator/internal/check/kube"
	"orchestrator/internal/pluginhost"
	"orchestrator/internal/report"
	"orchestrator/internal/schedule"
	"orchestrator/pipelines"
	"orchestrator/pipelines/std"
	"orchestrator/providers"
)

// planFlags are the flags of every command that reads a pipeline.
type planFlags struct {
	vars, varFiles, jobs []string
}

func (f *planFlags) register(command *cobra.Command) {
	f.registerVars(command)
	command.Flags().StringArrayVar(&f.jobs, "job", nil, "choose the jobs that match a `glob` or a label's KEY=GLOB, with all that they need (repeatable)")
}

// registerVars is register without --job.
func (f *planFlags) registerVars(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.vars, "var", nil, "set a variable: `NAME=VALUE` (repeatable)")
	command.Flags().StringArrayVar(&f.varFiles, "var-file", nil, "set variables from an HCL or JSON `file` (repeatable)")
}

// options returns what a pipeline is read against. host may be nil where no cluster is planned.
func (f planFlags) options(ctx context.Context, host *pluginhost.Host) hcl.Options {
	options := hcl.Options{
		Vars:            f.vars,
		VarFiles:        f.varFiles,
		Environ:         os.Environ(),
		Std:             std.FS,
		CheckExpression: kube.CheckExpression,
		CheckMessage:    kube.CheckMessage,
		CheckSelector:   kube.CheckSelector,
		CheckSchedule:   schedule.Check,
		Now:             time.Now(),
	}
	if host != nil {
		options.Providers = planProviders{ctx, host}
	}
	return options
}

// loadPlan reads a pipeline and keeps the chosen jobs. It prints the diagnostics.
func (a *app) loadPlan(ctx context.Context, host *pluginhost.Host, path string, flags planFlags) (*pipelines.Plan, error) {
	plan, diagnostics := hcl.Load(path, flags.options(ctx, host))
	if ctx.Err() != nil {
		return nil, &exitError{code: exitAborted}
	}
	if err := a.printDiagnostics(diagnostics); err != nil {
		return nil, err
	}
	return flags.choose(plan)
}

func (f planFlags) choose(plan *pipelines.Plan) (*pipelines.Plan, error) {
	plan, err := plan.Select(f.jobs...)
	if err != nil {
		return nil, usagef("--job: %w", err)
	}
	return plan, nil
}

// loadTemplate makes a plan of one job from a template. It prints the diagnostics.
func (a *app) loadTemplate(ctx context.Context, source string, flags planFlags) (*pipelines.Plan, error) {
	plan, diagnostics := hcl.LoadTemplate(source, flags.options(ctx, nil))
	return plan, a.printDiagnostics(diagnostics)
}

// printDiagnostics returns an error if any of them is one.
func (a *app) printDiagnostics(diagnostics hcl.Diagnostics) error {
	fmt.Fprint(a.stderr, diagnostics)
	mistakes := 0
	for _, diagnostic := range diagnostics {
		if !diagnostic.Warning {
			mistakes++
		}
	}
	if mistakes > 0 {
		return usagef("found %s", report.Count(mistakes, "error"))
	}
	return nil
}

// planProviders puts the language's questions to the plugins. They get no secrets: both calls are offline.
type planProviders struct {
	ctx  context.Context
	host *pluginhost.Host
}

func (p planProviders) Describe(provider pipelines.Provider) (hcl.ProviderSchema, error) {
	plugin, err := p.host.Open(provider.Type, provider.Env)
	if err != nil {
		return hcl.ProviderSchema{}, err
	}
	description, err := plugin.Describe(p.ctx)
	convert := func(options []providers.Option) (converted []hcl.ProviderOption) {
		for _, option := range options {
			converted = append(converted, hcl.ProviderOption{Name: option.Name, Type: option.Type, Required: option.Required})
		}
		return converted
	}
	return hcl.ProviderSchema{
		Provider:     convert(description.Provider),
		Cluster:      convert(description.Cluster),
		Nodes:        convert(description.Nodes),
		Capabilities: description.Capabilities,
	}, err
}

func (p planProviders) Validate(dir string, provider pipelines.Provider, cluster *pipelines.Cluster) ([]string, error) {
	plugin, err := p.host.Open(provider.Type, provider.Env)
	if err != nil {
		return nil, err
	}
	capabilities, err := plugin.Validate(p.ctx, pluginhost.Request(dir, provider, cluster))
	if refusal, ok := errors.AsType[*providers.Error](err); ok && refusal.Attribute != "" {
		return nil, &hcl.AttributeError{Attribute: refusal.Attribute, Err: err}
	}
	return capabilities, err
}

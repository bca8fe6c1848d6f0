// Package engine joins the lifecycle to the store, the plugins and the real site. It is all that
// a command needs to start, resume, inspect or clean up a run.
package engine

import (
	"context"
	"maps"

	"orchestrator/internal/check"
	"orchestrator/internal/pluginhost"
	"orchestrator/internal/result"
	"orchestrator/internal/secret"
	"orchestrator/internal/store"
	"orchestrator/internal/tree"
	"orchestrator/pipelines"
)

// Engine runs jobs in this process.
type Engine struct {
	Store   *store.Store
	Plugins *pluginhost.Host
	// Inherit is the environment that steps on this machine start from.
	Inherit    []string
	Kubernetes func(check.KubeAccess) check.Observer
}

// Watcher follows work while it lasts. Its zero value ignores it.
type Watcher struct {
	// Notify may be called from many goroutines.
	Notify func(result.Event)
	// Hurry, once closed, skips collecting.
	Hurry <-chan struct{}
}

func (w Watcher) notify(event result.Event) {
	if w.Notify != nil {
		w.Notify(event)
	}
}

// InputError is a refusal of what the user asked for. Nothing has been created.
type InputError struct{ error }

func (e *InputError) Unwrap() error { return e.error }

// openProvider returns a provider with its environment and secrets. dir is the pipeline's folder.
func openProvider(plugins *pluginhost.Host, dir string, provider pipelines.Provider) (pluginhost.Provider, error) {
	env, err := secret.Resolve(dir, provider.Secrets)
	if err != nil {
		return nil, err
	}
	merged := map[string]string{}
	maps.Copy(merged, provider.Env)
	maps.Copy(merged, env)
	return plugins.Open(provider.Type, merged)
}

// Forget drops a run's journal, and its results if they lie in the store. It reports false, and
// drops nothing, for a run that is going on or still holds something.
func (e *Engine) Forget(ctx context.Context, id string) (bool, error) {
	removed, err := e.Store.RemoveRun(ctx, id)
	if !removed {
		return false, err
	}
	return true, tree.Remove(e.Store.ResultsDir(id))
}

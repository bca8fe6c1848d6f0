package server

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"orchestrator/internal/engine"
	"orchestrator/internal/result"
	"orchestrator/internal/store"
	"orchestrator/internal/tree"
	"orchestrator/pipelines"
)

// Local is the Executor that runs jobs in this process.
type Local struct {
	Engine *engine.Engine
	Log    *slog.Logger

	mutex sync.Mutex
	runs  map[string]*localRun
}

type localRun struct {
	ctx      context.Context
	abort    context.CancelFunc
	hurry    chan struct{}
	hurrying sync.Once
	// admitted is held from Admit to Execute, so that no gc takes it for an orphan.
	admitted *engine.Run
}

func (l *Local) run(id string) *localRun {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.runs == nil {
		l.runs = map[string]*localRun{}
	}
	if l.runs[id] == nil {
		ctx, abort := context.WithCancel(context.Background())
		l.runs[id] = &localRun{ctx: ctx, abort: abort, hurry: make(chan struct{})}
	}
	return l.runs[id]
}

// Admit implements Executor.
func (l *Local) Admit(ctx context.Context, id string, plan *pipelines.Plan, spec store.Spec) error {
	admitted, err := l.Engine.AdmitOnce(ctx, id, plan, spec)
	if err == nil && admitted != nil {
		l.run(id).admitted = admitted
	}
	return err
}

// Execute implements Executor. Jobs cannot go on without this process, so it never lets go of a run.
func (l *Local) Execute(ctx context.Context, id string, notify func(result.Event)) (_ result.Run, err error) {
	ctx = context.WithoutCancel(ctx)
	local := l.run(id)
	defer func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.runs, id)
	}()
	run := local.admitted
	if run == nil {
		if run, err = l.Engine.Open(ctx, id); err != nil {
			return result.Run{}, err
		}
		if err := run.Take(ctx); err != nil {
			return result.Run{}, err
		}
	}
	defer run.Close()
	if run.Status != result.Running {
		outcome, err := run.Outcome(ctx)
		return outcome.Run, err
	}
	return run.Execute(local.ctx, engine.Watcher{Notify: notify, Hurry: local.hurry}).Run, nil
}

// Cancel implements Executor.
func (l *Local) Cancel(_ context.Context, id string) error {
	l.run(id).abort()
	return nil
}

// Hurry implements Executor.
func (l *Local) Hurry(_ context.Context, id string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if local := l.runs[id]; local != nil {
		local.hurrying.Do(func() { close(local.hurry) })
	}
	return nil
}

// Results implements Executor.
func (l *Local) Results(_ context.Context, id string) (string, func(), error) {
	return l.Engine.Store.ResultsDir(id), func() {}, nil
}

// Logs implements Executor.
func (l *Local) Logs(ctx context.Context, id, job string, follow bool, to io.Writer) error {
	run, err := l.Engine.Open(ctx, id)
	if err != nil {
		return err
	}
	jobs, err := run.JobOrAll(job)
	if err != nil {
		return err
	}
	return run.Logs(ctx, to, jobs, follow)
}

// Open implements Executor.
func (l *Local) Open(_ context.Context, id, name string) (fs.File, error) {
	root, err := os.OpenRoot(l.Engine.Store.ResultsDir(id))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Opening a pipe would never return.
	if info, err := root.Stat(name); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return root.Open(name)
}

// Collect implements Executor.
func (l *Local) Collect(ctx context.Context, spared func(string) bool) error {
	findings, err := l.Engine.Collect(ctx, engine.Sweep{Spared: spared})
	strays, failure := engine.Strays{Folder: l.Engine.Store.Folder, Engine: l.Engine, Plugins: l.Engine.Plugins}.ByTrace(ctx)
	return errors.Join(err, engine.LogFindings(l.Log, append(findings, strays...)), failure)
}

// Forget implements Executor.
func (l *Local) Forget(ctx context.Context, id string) (bool, error) {
	if _, err := l.Engine.Store.Run(ctx, id); errors.Is(err, store.ErrNoRun) {
		return true, tree.Remove(l.Engine.Store.ResultsDir(id))
	}
	return l.Engine.Forget(ctx, id)
}

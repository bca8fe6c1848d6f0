package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"orchestrator/hcl"
	"orchestrator/internal/git"
	"orchestrator/internal/github"
	"orchestrator/internal/result"
	"orchestrator/internal/store"
	"orchestrator/internal/tree"
	"orchestrator/pipelines"
)

// source is a pipeline that the server follows.
type source struct {
	hcl.Source
	server *Server
	mirror *git.Mirror
	// github is nil unless the source takes pull requests.
	github *github.Repository
	poked  chan struct{}
	// good is nil until a commit has been planned.
	good atomic.Pointer[revision]
	// broken is the last commit that could not be planned. It is not tried again until retry.
	broken struct {
		commit string
		err    error
		retry  time.Time
	}
}

// revision is a commit's plan. Its checkout is gone, so it only tells which jobs there are.
type revision struct {
	commit string
	plan   *pipelines.Plan
}

// sourceNote is what all servers know of a source.
type sourceNote struct {
	Good string `json:"good"`
	// Problem says why the newest commit is not the one in use.
	Problem string `json:"problem"`
}

// planError is a pipeline's mistakes. Trying again does not help.
type planError struct{ diagnostics string }

func (e *planError) Error() string { return e.diagnostics }

func (s *Server) newSource(config hcl.Source) *source {
	mirror := &git.Mirror{Dir: filepath.Join(s.dir, "mirrors", config.Name), URL: config.Git, Folder: config.Folder}
	repository := s.repositories[config.Name]
	if repository != nil {
		mirror.Token = repository.Token
	}
	return &source{Source: config, server: s, mirror: mirror, github: repository, poked: make(chan struct{}, 1)}
}

func (s *Server) checkFolders() (err error) {
	for _, config := range s.config.Sources {
		if info, absent := os.Stat(config.Folder); config.Folder != "" && (absent != nil || !info.IsDir()) {
			err = errors.Join(err, fmt.Errorf("source %s: %s is not a folder", config.Name, config.Folder))
		}
	}
	return err
}

func (s *Server) source(name string) *source {
	for _, followed := range s.sources {
		if followed.Name == name {
			return followed
		}
	}
	return nil
}

func (s *source) noteName() string { return "source/" + s.Name }

func (s *source) newest(ctx context.Context) (string, error) {
	switch {
	case s.Folder != "":
		return s.mirror.Save(ctx, s.server.store.Dir())
	case s.Branch == "":
		return s.mirror.Fetch(ctx, "HEAD")
	}
	return s.mirror.Fetch(ctx, "refs/heads/"+s.Branch)
}

// refs returns what a run of a commit tells its steps, which is nothing unless the source is on GitHub.
func (s *source) refs(commit string) *result.Refs {
	owner, name, ok := strings.Cut(s.Repository, "/")
	if !ok {
		return nil
	}
	return &result.Refs{Org: owner, Repo: name, BaseRef: s.Branch, BaseSHA: commit}
}

// refresh takes up the source's newest commit, or failing that the last good one.
func (s *source) refresh(ctx context.Context) error {
	known, err := store.ReadNote[sourceNote](ctx, s.server.store.Ledger(), s.noteName())
	if err != nil {
		return err
	}
	var good *revision
	commit, problem := s.newest(ctx)
	if problem == nil {
		if good, problem = s.load(ctx, commit); problem != nil && s.Git != "" {
			problem = fmt.Errorf("commit %s: %w", git.Short(commit), problem)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	note := sourceNote{Good: commit}
	if problem != nil {
		if note = (sourceNote{known.Good, problem.Error()}); known.Good != "" {
			good, err = s.load(ctx, known.Good)
		}
	}
	changed := good != nil && good != s.good.Load()
	if changed || note != known {
		if err := s.record(ctx, known, note, good); err != nil {
			return errors.Join(problem, err)
		}
	}
	if changed {
		s.good.Store(good)
		s.server.log.Info("planned", "source", s.Name, "revision", git.Short(good.commit), "jobs", len(good.plan.Jobs))
		err = s.mirror.Keep(ctx, good.commit)
	}
	if problem != nil && good != nil {
		problem = fmt.Errorf("keeping the plan of %s: %w", git.Short(good.commit), problem)
	}
	return errors.Join(problem, err)
}

func (s *source) record(ctx context.Context, known, note sourceNote, good *revision) error {
	return s.server.change(ctx, func(ledger store.Ledger) error {
		// Another server may have seen a newer commit while this one was planning.
		now, err := store.ReadNote[sourceNote](ctx, ledger, s.noteName())
		if err != nil || now.Good != known.Good {
			return err
		}
		if good != nil {
			if err := adoptSchedules(ctx, ledger, s.Name, good.plan, time.Now()); err != nil {
				return err
			}
		}
		return store.WriteNote(ctx, ledger, s.noteName(), note)
	})
}

func (s *source) load(ctx context.Context, commit string) (*revision, error) {
	if good := s.good.Load(); good != nil && good.commit == commit {
		return good, nil
	}
	if s.broken.commit == commit && time.Now().Before(s.broken.retry) {
		return nil, s.broken.err
	}
	plan, err := s.planAside(ctx, commit, "")
	if err != nil {
		// The fault may be a plugin's, and pass.
		s.broken.commit, s.broken.err, s.broken.retry = commit, err, time.Now().Add(time.Minute)
		return nil, err
	}
	return &revision{commit, plan}, nil
}

func (s *Server) scratch() string { return filepath.Join(s.dir, "scratch") }

// planAside plans a commit in a checkout that it removes again.
func (s *source) planAside(ctx context.Context, commit, merged string) (*pipelines.Plan, error) {
	dir := filepath.Join(s.server.scratch(), rand.Text())
	plan, err := s.planIn(ctx, dir, commit, merged)
	return plan, errors.Join(err, tree.Remove(dir))
}

// planIn checks a commit out, with another merged in unless that is empty, and plans it.
func (s *source) planIn(ctx context.Context, dir, commit, merged string) (*pipelines.Plan, error) {
	select {
	case s.server.planners <- struct{}{}:
		defer func() { <-s.server.planners }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := tree.Remove(dir); err != nil {
		return nil, err
	}
	if err := s.mirror.Checkout(ctx, dir, commit, merged); err != nil {
		return nil, err
	}
	options := s.server.planning(ctx)
	options.Root, options.Lab, options.Environ, options.Vars, options.VarFiles = dir, &s.server.config.Lab, nil, s.Vars, s.VarFiles
	plan, diagnostics := hcl.Load(filepath.Join(dir, s.Path), options)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if plan == nil {
		// These may be published, and a variable file is the server's own.
		for i, diagnostic := range diagnostics {
			if slices.Contains(s.VarFiles, diagnostic.File) {
				diagnostics[i].File, diagnostics[i].Source = filepath.Base(diagnostic.File), ""
			}
		}
		inRepository := strings.NewReplacer(dir+"/", "", dir, ".")
		return nil, &planError{strings.TrimSpace(inRepository.Replace(diagnostics.String()))}
	}
	return plan, nil
}

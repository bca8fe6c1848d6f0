package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sourcegraph/conc"

	"orchestrator/hcl"
	"orchestrator/internal/git"
	"orchestrator/internal/pluginhost"
	"orchestrator/internal/rehearse"
	"orchestrator/pipelines"
)

// change is a pipeline at the merge base and in the working tree.
type change struct {
	commit string
	// base is nil if it is invalid.
	base, head *pipelines.Plan
	unclaimed  []string
}

// planChange plans both sides at once. It prints the diagnostics.
func (a *app) planChange(ctx context.Context, plugins *pluginhost.Host, path string, flags rehearseFlags) (c change, err error) {
	// The export must be removed after a signal too.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	pipeline := unlinked(path)
	tree, err := findWorktree(ctx, path, pipeline)
	if err != nil {
		return c, err
	}
	if c.commit, err = tree.MergeBase(ctx, flags.base); err != nil {
		return c, usagef("--base: %w", err)
	}
	scratch, err := os.MkdirTemp("", "orchestrator-base-")
	if err != nil {
		return c, err
	}
	defer os.RemoveAll(scratch)
	export := filepath.Join(unlinked(scratch), "base")

	var changed []string
	var mistakes hcl.Diagnostics
	var baseErr error
	var both conc.WaitGroup
	both.Go(func() {
		if baseErr = tree.Export(ctx, c.commit, export); baseErr == nil {
			c.base, mistakes = planExport(tree.Root, export, pipeline, flags.options(ctx, plugins))
		}
	})
	both.Go(func() {
		if c.head, err = a.loadPlan(ctx, plugins, path, planFlags{vars: flags.vars, varFiles: flags.varFiles}); err == nil {
			changed, err = tree.Changed(ctx, c.commit)
		}
	})
	if both.Wait(); ctx.Err() != nil {
		return c, &exitError{code: exitAborted}
	}
	if err != nil {
		return c, err
	}
	if baseErr != nil {
		return c, fmt.Errorf("read commit %s: %w", git.Short(c.commit), baseErr)
	}
	for _, mistake := range mistakes {
		if !mistake.Warning {
			fmt.Fprintf(a.stderr, "warning: the pipeline is invalid at the base, %s, so every job counts as affected:\n%s\n",
				git.Short(c.commit), strings.ReplaceAll(mistake.String(), export+"/", ""))
			break
		}
	}
	claims := rehearse.Claims{}
	claims.AddPlan(tree.Root, c.head)
	claims.AddPlan(export, c.base)
	for _, file := range flags.varFiles {
		claims.Add(tree.Root, unlinked(file))
	}
	c.unclaimed = claims.Unclaimed(changed)
	return c, nil
}

// unlinked returns an absolute path with no link among its folders, as git names them.
func unlinked(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	dir, name := path, ""
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		dir, name = filepath.Split(path)
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return filepath.Join(resolved, name)
	}
	return path
}

func findWorktree(ctx context.Context, typed, pipeline string) (git.Worktree, error) {
	info, err := os.Stat(pipeline)
	if err != nil {
		return git.Worktree{}, usagef("%s: %w: name a .hcl file, or a folder of them", typed, errors.Unwrap(err))
	}
	if !info.IsDir() {
		pipeline = filepath.Dir(pipeline)
	}
	tree, err := git.Find(ctx, pipeline)
	if err != nil && !errors.Is(err, git.ErrMissing) {
		err = usagef("a rehearsal compares commits, so %s must lie in a git checkout: %w", typed, err)
	}
	return tree, err
}

// planExport plans the pipeline in the export of a commit, with that commit's variable files.
func planExport(root, export, pipeline string, options hcl.Options) (*pipelines.Plan, hcl.Diagnostics) {
	exported := func(path string) (_ string, exists bool) {
		if inside, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(inside) {
			path = filepath.Join(export, inside)
		}
		_, err := os.Stat(path)
		return path, !errors.Is(err, fs.ErrNotExist)
	}
	files := options.VarFiles
	options.VarFiles, options.IgnoreUnknownVars = nil, true
	for _, file := range files {
		if old, exists := exported(unlinked(file)); exists {
			options.VarFiles = append(options.VarFiles, old)
		}
	}
	old, exists := exported(pipeline)
	if !exists {
		return &pipelines.Plan{}, nil
	}
	return hcl.Load(old, options)
}

package site

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"orchestrator/internal/remote"
	"orchestrator/internal/tree"
)

// collect copies the step's paths into its ARTIFACT_DIR. dir is where relative ones start, on this machine.
func (x *execution) collect(ctx context.Context, dir string) {
	if len(x.step.Paths) == 0 || ctx.Err() != nil {
		return
	}
	limited, cancel := x.begin(ctx)
	defer cancel()
	if !isFolder(x.path(artifactsName)) {
		_ = os.Remove(x.path(artifactsName))
		x.blame(os.MkdirAll(x.path(artifactsName), 0o755))
	}
	var absent []string
	for _, pattern := range x.step.Paths {
		found, err := x.collectPath(limited, dir, pattern)
		switch {
		case ctx.Err() != nil:
			x.abort(ctx)
			return
		case errors.Is(err, remote.ErrUnreachable):
			x.blame(err)
			return
		case limited.Err() != nil:
			x.timedOut()
			return
		case err != nil:
			x.blame(failure{fmt.Errorf("collect %s: %w", pattern, err)})
		case !found && remote.IsGlob(pattern):
			x.note("nothing matches %s", pattern)
		case !found:
			absent = append(absent, pattern)
		}
	}
	if len(absent) > 0 {
		x.blame(failure{fmt.Errorf("not found: %s", someOf(absent, len(absent)))})
	}
}

func (x *execution) collectPath(ctx context.Context, dir, pattern string) (found bool, err error) {
	if folder, rest, ok := x.site.runTimeFolder(pattern); ok {
		dir, pattern = folder, rest
	} else if x.node == nil && fromHome(pattern) != filepath.Clean(pattern) {
		dir, pattern = x.site.inherited()["HOME"], fromHome(pattern)
	} else if pattern = fromHome(pattern); x.node != nil && x.node.client != nil {
		names, err := x.node.client.Glob(ctx, ".", pattern)
		return len(names) > 0, errors.Join(err, x.node.client.Fetch(ctx, ".", names, x.path(artifactsName)))
	}
	names, err := remote.LocalGlob(dir, pattern)
	root, rootErr := os.OpenRoot(x.path(artifactsName))
	if rootErr != nil {
		return false, rootErr
	}
	defer root.Close()
	for _, name := range names {
		source := name
		if !filepath.IsAbs(name) {
			source = filepath.Join(dir, name)
		}
		err = errors.Join(err, x.copyIn(ctx, root, dir, source, remote.Below(name)))
	}
	return len(names) > 0, err
}

// copyIn copies a file or a folder, and goes on past what it cannot read. Links stay links, for publish to judge.
func (x *execution) copyIn(ctx context.Context, root *os.Root, from, source, to string) (problems error) {
	_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		name := filepath.Join(to, strings.TrimPrefix(path, source))
		switch {
		case ctx.Err() != nil:
			return fs.SkipAll
		case err != nil:
		case x.site.isOurs(path, from) && entry.IsDir():
			return fs.SkipDir
		case x.site.isOurs(path, from):
		case entry.IsDir():
			err = root.MkdirAll(name, 0o755)
		default:
			if err = root.MkdirAll(filepath.Dir(name), 0o755); err == nil {
				err = copyEntry(ctx, root, path, name, entry)
			}
		}
		if problems == nil && !errors.Is(err, fs.ErrNotExist) {
			problems = err
		}
		return nil
	})
	return problems
}

// isOurs reports whether a path lies in the state or the results, and was not asked for there.
func (s *Site) isOurs(path, from string) bool {
	for _, ours := range []string{s.config.Private, s.config.Out, s.config.HostEnv["ORCHESTRATOR_STATE"]} {
		if ours != "" && tree.Within(ours, path) && (!tree.Within(ours, from) || !tree.Within(from, path)) {
			return true
		}
	}
	return tree.Within(s.private(stepsName), path)
}

func copyEntry(ctx context.Context, root *os.Root, path, name string, entry fs.DirEntry) error {
	_ = root.Remove(name)
	if entry.Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return root.Symlink(target, name)
	} else if !entry.Type().IsRegular() {
		return nil
	}
	source, info, err := openPlain(path, noFollow)
	if err != nil {
		return err
	}
	defer source.Close()
	copy, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	// A log may grow as fast as it is read. A file in /proc says that it is empty.
	const chunk = 16 << 20
	for left := max(info.Size(), 1); left > 0 && err == nil && ctx.Err() == nil; left -= chunk {
		_, err = io.CopyN(copy, source, chunk)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, copy.Close())
}

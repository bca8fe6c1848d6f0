package remote

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/sourcegraph/conc"
)

// Below returns a path that cannot lead out of the folder that it is joined to.
func Below(name string) string { return path.Join(".", path.Clean("/"+name)) }

// Fetch copies those of these paths that exist from a folder on the node into a folder on this machine.
// It follows no link, and keeps what has come when the context ends.
func (c *Client) Fetch(ctx context.Context, dir string, paths []string, into string) error {
	root, err := os.OpenRoot(into)
	if err != nil {
		return err
	}
	defer root.Close()
	var problems []error
	for some := range slices.Chunk(paths, 500) {
		problems = append(problems, c.persist(ctx, func() error {
			return c.archive(ctx, dir, some, func(header *tar.Header, content io.Reader) error { return extract(root, header, content) })
		}))
	}
	return errors.Join(problems...)
}

// Read hands over each file at or below these paths. It does not wait for a node that is away.
func (c *Client) Read(ctx context.Context, dir string, paths []string, limit int64, each func(content []byte)) error {
	return c.archive(ctx, dir, paths, func(_ *tar.Header, content io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(content, limit))
		if err == nil && len(text) > 0 {
			each(text)
		}
		return err
	})
}

// GNU tar exits 1 when a file grew while it was read, which a log does.
const archiveScript = `cd %s 2>/dev/null || exit 0
set --
for name in %s; do
	case $name in /*) ;; *) name=./$name ;; esac
	if [ -e "$name" ] || [ -h "$name" ]; then set -- "$@" "$name"; fi
done
[ $# = 0 ] && exit 0
tar -cf - "$@" && exit 0
code=$?
[ $code = 1 ] && tar --version 2>/dev/null | grep -q GNU || exit $code`

func (c *Client) archive(ctx context.Context, dir string, paths []string, each func(*tar.Header, io.Reader) error) error {
	stream, sink := io.Pipe()
	var reading conc.WaitGroup
	var entryErr error
	reading.Go(func() {
		// One entry that cannot be written costs none of the others.
		for archive := tar.NewReader(stream); ; {
			header, err := archive.Next()
			if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
				if !errors.Is(err, io.EOF) && entryErr == nil {
					entryErr = fmt.Errorf("read the archive from node %s: %w", c.config.Node, err)
				}
				_, _ = io.Copy(io.Discard, stream)
				return
			}
			if err := each(header, archive); entryErr == nil {
				entryErr = err
			}
		}
	})
	var stderr complaint
	code, err := c.exec(ctx, script(fmt.Sprintf(archiveScript, Quote(dir), Quote(paths...)), sink, &stderr))
	_ = sink.Close()
	reading.Wait()
	if err = c.failure(code, err, &stderr); err != nil {
		return err
	}
	return entryErr
}

// extract leaves out devices, fifos, and the folders of tasks, which hold SHARED_DIR.
func extract(root *os.Root, header *tar.Header, content io.Reader) error {
	name := Below(header.Name)
	if name == "." || slices.Contains(strings.Split(name, "/"), Folder) {
		return nil
	}
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	// A file that is named twice comes as a link to itself.
	if header.Typeflag == tar.TypeLink && Below(header.Linkname) == name {
		return nil
	}
	_ = root.Remove(name)
	switch header.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(Below(header.Linkname), name)
	case tar.TypeReg, tar.TypeGNUSparse:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm()|0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
	return nil
}

// IsGlob reports whether a path is a pattern.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[{") }

// Glob returns the paths on the node that match a pattern, as LocalGlob would there.
func (c *Client) Glob(ctx context.Context, dir, pattern string) ([]string, error) {
	pattern = path.Clean(pattern)
	if !IsGlob(pattern) {
		output, err := c.Output(ctx, fmt.Sprintf("if cd %s && { [ -e %[2]s ] || [ -h %[2]s ]; }; then echo found; fi", Quote(dir), Quote(pattern)))
		if lastLine(output) != "found" {
			return nil, err
		}
		return []string{pattern}, err
	}
	base, rest := doublestar.SplitPattern(pattern)
	depth := ""
	if !strings.Contains(rest, "**") {
		depth = fmt.Sprintf("-maxdepth %d", strings.Count(rest, "/")+1)
	}
	output, err := c.Output(ctx, fmt.Sprintf("cd %s && cd -- %s && find . %s -print0; :", Quote(dir), Quote(base), depth))
	var matches []string
	for name := range strings.SplitSeq(output, "\x00") {
		if name, ok := strings.CutPrefix(name, "./"); ok && doublestar.MatchUnvalidated(rest, name) {
			matches = append(matches, path.Join(base, name))
		}
	}
	return outermost(matches), err
}

// LocalGlob returns the paths that match a pattern in which "**" is any number of folders.
// They are relative to a folder if the pattern is.
func LocalGlob(dir, pattern string) ([]string, error) {
	pattern = path.Clean(pattern)
	from := func(name string) string {
		if path.IsAbs(name) {
			return name
		}
		return path.Join(dir, name)
	}
	if _, err := os.Lstat(from(pattern)); err == nil {
		return []string{pattern}, nil
	}
	base, rest := doublestar.SplitPattern(pattern)
	matches, err := doublestar.Glob(os.DirFS(from(base)), rest, doublestar.WithNoFollow())
	for i, name := range matches {
		matches[i] = path.Join(base, name)
	}
	return outermost(matches), err
}

// outermost leaves out each path whose folder is among the paths.
func outermost(paths []string) []string {
	named := map[string]bool{}
	for _, name := range paths {
		named[name] = true
	}
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(name string) bool { return path.Dir(name) != name && named[path.Dir(name)] })
}

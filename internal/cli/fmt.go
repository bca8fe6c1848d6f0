package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"orchestrator/hcl"
	"orchestrator/internal/report"
)

func (a *app) fmtCommand() *cobra.Command {
	var checkOnly bool
	command := &cobra.Command{
		Use:   "fmt [PATH...]",
		Short: "Rewrite pipeline files in the standard layout",
		Long: "Rewrite files, or the .hcl files in folders and their subfolders, in the standard layout, and name those that changed.\n" +
			"The path - reads standard input and writes standard output.",
		Example: "  orchestrator fmt\n  orchestrator fmt --check ci/",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{"."}
			}
			f := &formatter{stdin: command.InOrStdin(), stdout: a.stdout, checkOnly: checkOnly}
			for _, path := range args {
				f.formatPath(path)
			}
			if err := a.printDiagnostics(f.diagnostics); err != nil {
				return errors.Join(append(f.failures, err)...)
			}
			if len(f.failures) == 0 && checkOnly && f.changed > 0 {
				return &exitError{code: exitFailed, cause: fmt.Errorf("%s to format: run `orchestrator fmt`", report.Count(f.changed, "file"))}
			}
			return errors.Join(f.failures...)
		},
	}
	command.Flags().BoolVar(&checkOnly, "check", false, "change nothing; exit 1 if a file would change")
	return command
}

// formatter goes on past a bad file, so that one run reports them all.
type formatter struct {
	stdin       io.Reader
	stdout      io.Writer
	checkOnly   bool
	changed     int
	diagnostics hcl.Diagnostics
	failures    []error
}

func (f *formatter) unreadable(path string, err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	f.diagnostics = append(f.diagnostics, hcl.Diagnostic{File: path, Summary: "Cannot read it", Detail: err.Error() + "."})
}

func (f *formatter) formatPath(root string) {
	if root == "-" {
		if formatted, _ := f.format("<standard input>", f.stdin); !f.checkOnly {
			_, err := f.stdout.Write(formatted)
			f.fail(err)
		}
		return
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		f.formatFile(root)
		return
	}
	// The slash makes the walk enter a root that is a link.
	root += string(filepath.Separator)
	f.fail(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			f.unreadable(path, err)
		case path != root && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case entry.Type().IsRegular() && strings.EqualFold(filepath.Ext(path), ".hcl"):
			f.formatFile(path)
		}
		return nil
	}))
}

func (f *formatter) fail(err error) {
	if err != nil {
		f.failures = append(f.failures, err)
	}
}

func (f *formatter) format(name string, from io.Reader) (formatted []byte, changed bool) {
	// Past the language's own limit, which Format then names.
	const enough = 17 << 20
	content, err := io.ReadAll(io.LimitReader(from, enough))
	if err != nil {
		f.unreadable(name, err)
		return nil, false
	}
	formatted, diagnostics := hcl.Format(name, content)
	f.diagnostics = append(f.diagnostics, diagnostics...)
	if changed = !diagnostics.HasErrors() && !bytes.Equal(content, formatted); changed {
		f.changed++
	}
	return formatted, changed
}

func (f *formatter) formatFile(path string) {
	file, err := os.Open(path)
	if err != nil {
		f.unreadable(path, err)
		return
	}
	defer file.Close()
	formatted, changed := f.format(path, file)
	if !changed {
		return
	}
	if !f.checkOnly {
		if err := rewriteFile(path, formatted); err != nil {
			f.fail(fmt.Errorf("rewrite %s: %w", path, err))
			return
		}
	}
	fmt.Fprintln(f.stdout, path)
}

// rewriteFile replaces a file whole, so that a full disk cannot leave half of someone's pipeline.
func rewriteFile(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a plain file")
	}
	next, err := os.CreateTemp(filepath.Dir(path), ".fmt-*")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	_, err = next.Write(content)
	if err := errors.Join(err, next.Chmod(info.Mode().Perm()), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}

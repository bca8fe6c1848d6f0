package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"orchestrator/internal/report"
	"orchestrator/pipelines/examples"
)

const defaultExample = "starter"

func (a *app) initCommand() *cobra.Command {
	var dir string
	var names, lines []string
	var choices []cobra.Completion
	entries, _ := examples.FS.ReadDir(".")
	for _, entry := range entries {
		name, about := entry.Name(), aboutExample(entry.Name())
		names, lines = append(names, name), append(lines, fmt.Sprintf("  %-18s %s", name, about))
		choices = append(choices, cobra.CompletionWithDesc(name, about))
	}
	command := &cobra.Command{
		Use:       "init [EXAMPLE]",
		Short:     "Write a working pipeline into an empty folder",
		Long:      "Write a working pipeline into an empty folder. EXAMPLE is one of these, by default " + defaultExample + ":\n\n" + strings.Join(lines, "\n"),
		Example:   "  orchestrator init\n  orchestrator init etcd --dir etcd-upgrade",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: choices,
		RunE: func(_ *cobra.Command, args []string) error {
			name := append(args, defaultExample)[0]
			if !slices.Contains(names, name) {
				return usagef("there is no example %q: write one of %s, and name a folder with --dir", name, strings.Join(names, ", "))
			}
			return a.initialize(name, filepath.Clean(dir))
		},
	}
	command.Flags().StringVar(&dir, "dir", ".", "the `folder` to write into, which is made if it is missing")
	_ = command.MarkFlagDirname("dir")
	return command
}

// aboutExample returns the comment that opens an example.
func aboutExample(name string) string {
	files, _ := fs.Glob(examples.FS, name+"/*.hcl")
	if len(files) == 0 {
		return ""
	}
	text, _ := examples.FS.ReadFile(files[0])
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return strings.TrimPrefix(string(line), "# ")
}

func (a *app) initialize(example, dir string) error {
	if err := checkVacant(example, dir); err != nil {
		return err
	}
	written, err := writeExample(example, dir)
	if err != nil {
		return fmt.Errorf("write the example: %w", err)
	}
	fmt.Fprintf(a.stdout, "Wrote %s.\nNext:\n", strings.Join(written, ", "))
	if slices.Contains(written, "server.hcl") {
		_, err = fmt.Fprintf(a.stdout, "  orchestrator serve %s\n", report.ShellWord(filepath.Join(dir, "server.hcl")))
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "  orchestrator plan %s\n  orchestrator apply %[1]s\n", report.ShellWord(dir))
	return err
}

// checkVacant lets hidden entries stand, such as .git. A hidden file is no part of a pipeline or an example.
func checkVacant(example, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return usagef("%w: name an empty folder with --dir", err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			return usagef("the folder is not empty (it holds %s): name a new one, as in `orchestrator init %s --dir %s`",
				filepath.Join(dir, entry.Name()), example, report.ShellWord(filepath.Join(dir, example)))
		}
	}
	return nil
}

// writeExample returns the names that it made directly in the folder. If it fails, it removes them.
func writeExample(example, dir string) (written []string, err error) {
	err = fs.WalkDir(examples.FS, example, func(name string, entry fs.DirEntry, _ error) error {
		target := filepath.Join(dir, strings.TrimPrefix(name, example))
		if name == example {
			return os.MkdirAll(dir, 0o777)
		}
		err := copyExampleEntry(name, entry, target)
		if path.Dir(name) == example && !errors.Is(err, fs.ErrExist) {
			written = append(written, entry.Name())
		}
		return err
	})
	if err != nil {
		for _, name := range written {
			_ = os.RemoveAll(filepath.Join(dir, name))
		}
	}
	return written, err
}

func copyExampleEntry(name string, entry fs.DirEntry, target string) error {
	if entry.IsDir() {
		return os.Mkdir(target, 0o777)
	}
	content, err := examples.FS.ReadFile(name)
	if err != nil {
		return err
	}
	// Embedding keeps no modes.
	mode := fs.FileMode(0o666)
	if bytes.HasPrefix(content, []byte("#!")) {
		mode = 0o777
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

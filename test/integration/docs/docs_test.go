//go:build integration

// Package docs_test checks that every pipeline that we show to users is valid.
package docs_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"orchestrator/hcl"
)

const repository = "../../.."

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```hcl( fragment)?\n(.*?)^ *```")
	// A fragment that starts with a comment naming a file is that file, for the pipelines on its page.
	fileComment = regexp.MustCompile(`^# (\S+/\S+\.hcl)\n`)
	missingFile = regexp.MustCompile(`([^\s"]+) does not exist`)
)

func TestPipelinesInTheManualValidate(t *testing.T) {
	checked := 0
	for _, page := range glob(t, "{README.md,docs/**/*.md,pipelines/**/*.md}") {
		text, err := os.ReadFile(filepath.Join(repository, page))
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		for _, block := range codeBlock.FindAllStringSubmatch(string(text), -1) {
			if name := fileComment.FindStringSubmatch(block[2]); name != nil && block[1] != "" {
				write(t, filepath.Join(dir, name[1]), block[2])
			}
		}
		for _, at := range codeBlock.FindAllSubmatchIndex(text, -1) {
			whole, block := at[2] < 0, string(text[at[4]:at[5]])
			if !whole {
				continue
			}
			checked++
			t.Run(fmt.Sprintf("%s:%d", page, 1+strings.Count(string(text[:at[0]]), "\n")), func(t *testing.T) {
				write(t, filepath.Join(dir, "pipeline.hcl"), block)
				// A page does not print the scripts that its pipelines name.
				for _, diagnostic := range validate(t, dir, "pipeline.hcl") {
					if name := missingFile.FindStringSubmatch(diagnostic.Detail); name != nil && filepath.IsLocal(name[1]) {
						write(t, filepath.Join(dir, name[1]), "")
					}
				}
				if diagnostics := validate(t, dir, "pipeline.hcl"); diagnostics.HasErrors() {
					t.Error(diagnostics)
				}
			})
		}
	}
	if checked == 0 {
		t.Error("found no pipeline in the manual")
	}
}

func TestExamplesValidateWithEachOfTheirVariableFiles(t *testing.T) {
	for _, example := range glob(t, "pipelines/examples/*/") {
		t.Run(filepath.Base(example), func(t *testing.T) {
			if diagnostics := validate(t, repository, example); diagnostics.HasErrors() {
				t.Error(diagnostics)
			}
			files, _ := doublestar.Glob(os.DirFS(repository), filepath.Join(example, "*.vars"))
			for _, file := range files {
				if diagnostics := validate(t, repository, example, "--var-file", file); diagnostics.HasErrors() {
					t.Errorf("with %s: %s", file, diagnostics)
				}
			}
		})
	}
}

func TestShippedPipelinesAreFormatted(t *testing.T) {
	if output, err := exec.Command("orchestrator", "fmt", "--check", filepath.Join(repository, "pipelines")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	matches, err := doublestar.Glob(os.DirFS(repository), pattern)
	if err != nil || len(matches) == 0 {
		t.Fatalf("found no %s: %v", pattern, err)
	}
	return matches
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func validate(t *testing.T, dir string, args ...string) hcl.Diagnostics {
	t.Helper()
	command := exec.Command("orchestrator", append([]string{"validate", "--json"}, args...)...)
	command.Dir, command.Stderr = dir, t.Output()
	output, runErr := command.Output()
	var report struct{ Diagnostics hcl.Diagnostics }
	if err := json.Unmarshal(output, &report); err != nil {
		t.Fatal(errors.Join(runErr, err))
	}
	return report.Diagnostics
}

//go:build integration

package docs_test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fenced    = regexp.MustCompile("(?ms)^ *```.*?^ *```|`[^`\n]*\\]\\([^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\w -]`)
	command   = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
)

// pages returns the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, page := range glob(t, "{README.md,docs/**/*.md,pipelines/**/*.md}") {
		text, err := os.ReadFile(filepath.Join(repository, page))
		if err != nil {
			t.Fatal(err)
		}
		texts[page] = string(text)
	}
	return texts
}

func anchors(text string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	texts := pages(t)
	for page, text := range texts {
		for _, found := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			target, anchor := page, found[2]
			if found[1] != "" {
				target = path.Join(path.Dir(page), found[1])
			}
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if anchor != "" && !slices.Contains(anchors(texts[target]), anchor) {
				t.Errorf("%s links to %s#%s, and there is no such heading", page, target, anchor)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	texts := pages(t)
	for page := range texts {
		if strings.HasPrefix(page, "docs/") && !strings.Contains(texts["README.md"], "]("+page) {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

func TestEveryCommandIsInTheManual(t *testing.T) {
	help, err := exec.Command("orchestrator", "--help").Output()
	commands := command.FindAllStringSubmatch(string(help), -1)
	if err != nil || len(commands) == 0 {
		t.Fatalf("found no command: %v", err)
	}
	text := pages(t)["docs/commands.md"]
	for _, name := range commands {
		if !strings.Contains(text, "| `"+name[1]) {
			t.Errorf("docs/commands.md has no row for %s", name[1])
		}
	}
}

func TestFirstPipelineRunsAsItsPageSays(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "pipeline.hcl"), codeBlock.FindStringSubmatch(pages(t)["docs/first-pipeline.md"])[2])
	apply := exec.Command("orchestrator", "apply", dir, "--state", filepath.Join(dir, "state"))
	if output, err := apply.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

//go:build integration

package docs_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"orchestrator/hcl"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```hcl ?(\\w*)\n(.*?)^ *```")
	// A fragment that starts with a comment naming a file is that file, for the pipelines on its page.
	fileComment = regexp.MustCompile(`^# (\S+/\S+\.hcl)\n`)
	missingFile = regexp.MustCompile(`([^\s"]+) does not exist`)
)

const (
	someStep    = "suite \"it\" { run = \"true\" }\n"
	someCluster = "cluster {\nnodes \"node\" {}\n}\n"
)

// places holds the pipelines that a fragment may be a part of.
var places = []string{
	"%s\njob \"it\" {\n" + someStep + "}\n",
	"job \"it\" {\n%s\n" + someStep + "}\n",
	"job \"it\" {\n" + someCluster + "%s\n" + someStep + "}\n",
	"job \"it\" {\ncluster {\n%s\n}\n" + someStep + "}\n",
	"job \"it\" {\n" + someCluster + "install \"it\" {\non = \"node\"\n%s\n}\n}\n",
	"job \"it\" {\nupgrade \"it\" { run = \"true\" }\nmonitor \"it\" {\ncommand \"it\" { run = \"true\" }\n%s\n}\n" + someStep + "}\n",
}

func TestEveryHCLBlockInTheManualValidates(t *testing.T) {
	checked := 0
	for page, text := range pages(t) {
		dir := t.TempDir()
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if name := fileComment.FindStringSubmatch(block[2]); name != nil && block[1] == "fragment" {
				write(t, filepath.Join(dir, name[1]), block[2])
			}
		}
		for _, at := range codeBlock.FindAllStringSubmatchIndex(text, -1) {
			checked++
			t.Run(fmt.Sprintf("%s:%d", page, 1+strings.Count(text[:at[0]], "\n")), func(t *testing.T) {
				checkBlock(t, dir, text[at[2]:at[3]], text[at[4]:at[5]])
			})
		}
	}
	if checked == 0 {
		t.Error("found no HCL in the manual")
	}
}

func checkBlock(t *testing.T, dir, kind, block string) {
	candidates := []string{block}
	switch name := fileComment.FindStringSubmatch(block); {
	case kind == "server":
		write(t, filepath.Join(dir, "server.hcl"), block)
		if output, err := exec.Command("orchestrator", "serve", "--check", filepath.Join(dir, "server.hcl")).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
		return
	case kind == "fragment" && name != nil:
		return // A pipeline on its page uses it.
	case kind == "fragment":
		candidates = nil
		for _, place := range places {
			candidates = append(candidates, fmt.Sprintf(place, block))
		}
	}
	var failures []hcl.Diagnostics
	for _, pipeline := range candidates {
		diagnostics := validateText(t, dir, pipeline)
		if !diagnostics.HasErrors() {
			return
		}
		failures = append(failures, diagnostics)
	}
	t.Error(slices.Concat(failures...))
}

func validateText(t *testing.T, dir, pipeline string) hcl.Diagnostics {
	write(t, filepath.Join(dir, "pipeline.hcl"), pipeline)
	// A page does not print the scripts that its pipelines name.
	for _, diagnostic := range validate(t, dir, "pipeline.hcl") {
		if name := missingFile.FindStringSubmatch(diagnostic.Detail); name != nil && filepath.IsLocal(name[1]) {
			write(t, filepath.Join(dir, name[1]), "")
		}
	}
	return validate(t, dir, "pipeline.hcl")
}

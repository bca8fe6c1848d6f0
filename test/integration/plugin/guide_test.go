//go:build integration

// Package plugin_test follows the guide to writing a provider, as a third party would.
package plugin_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const pipeline = `
provider "paper" {
  options = { dir = "." }
}
job "drawn" {
  cluster {
    provider = "paper"
    arch     = "x86_64"
    nodes "worker" { count = 2 }
  }
  suite "addresses" { run = "test \"$NODES_WORKER\" = '192.0.2.10 192.0.2.11'" }
}
`

func blocks(t *testing.T, guide []byte, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)\n```"+language+"\n(.*?)```").FindAllSubmatch(guide, -1) {
		found = append(found, string(match[1]))
	}
	if len(found) != 2 {
		t.Fatalf("the guide has %d blocks of %s, not two", len(found), language)
	}
	return found
}

func TestGuideMakesAProviderThatConformsAndRuns(t *testing.T) {
	checkout, _ := filepath.Abs("../../..")
	guide, err := os.ReadFile(filepath.Join(checkout, "docs/providers/writing.md"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	module, commands, sources := filepath.Join(dir, "orchestrator-provider-paper"), blocks(t, guide, "sh"), blocks(t, guide, "go")
	shell := func(in, text, want string) {
		t.Helper()
		command := exec.Command("sh", "-ec", strings.ReplaceAll(text, "../orchestrator", `"$CHECKOUT"`))
		command.Dir = in
		command.Env = append(os.Environ(), "CHECKOUT="+checkout, "GOBIN="+dir+"/bin", "PATH="+dir+"/bin:"+os.Getenv("PATH"), "ORCHESTRATOR_STATE="+dir+"/state")
		if said, err := command.CombinedOutput(); err != nil || !strings.Contains(string(said), want) {
			t.Fatalf("%s: %v\n%s", text, err, said)
		}
	}
	shell(dir, commands[0], "")
	for name, text := range map[string]string{"main.go": sources[0], "main_test.go": sources[1], "pipeline.hcl": pipeline} {
		if err := os.WriteFile(filepath.Join(module, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	shell(module, commands[1], "PASS")
	shell(module, "orchestrator apply pipeline.hcl --out out", "1 passed")
	if left, _ := filepath.Glob(filepath.Join(module, "*.json")); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}

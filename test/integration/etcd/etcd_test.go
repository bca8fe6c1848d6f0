//go:build integration

// Package etcd_test runs the etcd example as `make run` does.
package etcd_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"orchestrator/internal/process"
	"orchestrator/pipelines"
)

const example = "../../../pipelines/examples/etcd"

type job struct {
	Name, Provider, Status string
	Values                 map[string]string
	Steps                  []struct{ Kind, Name, Node, Status, Reason string }
	Tests                  struct{ Passed, Failed, Flaky int }
	Monitors               []struct{ Name, Status string }
}

func TestExampleUpgradesEtcd(t *testing.T) {
	dir := t.TempDir()
	out, nodes := filepath.Join(dir, "out"), filepath.Join(dir, "nodes")
	apply := exec.Command("orchestrator", "apply", example, "--out", out)
	apply.Env = append(os.Environ(), "ORCHESTRATOR_STATE="+filepath.Join(dir, "state"), "ORCHESTRATOR_LOCAL_DIR="+nodes, "ETCD_TEST="+dir)
	if said, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}

	var run struct{ Jobs []job }
	if err := json.Unmarshal([]byte(read(t, out, "result.json")[0]), &run); err != nil || len(run.Jobs) != 1 {
		t.Fatalf("want one job: %+v: %v", run, err)
	}
	checkResult(t, run.Jobs[0])

	logs := read(t, out, "upgrade/artifacts/*/artifacts/etcd.log")
	for _, log := range logs {
		if !strings.Contains(log, `"etcd-version":"3.6.`) || !strings.Contains(log, `"etcd-version":"3.7.`) {
			t.Error("a member's log does not show both versions starting")
		}
	}
	if len(logs) != 3 {
		t.Errorf("%d logs were collected", len(logs))
	}
	left, _ := os.ReadDir(nodes)
	running, err := process.Selection{Variable: "ETCD_TEST", Value: dir}.Find()
	if len(left)+len(running) > 0 || err != nil {
		t.Errorf("left behind %v and processes %v: %v", left, running, err)
	}

	t.Run("a second run builds nothing", func(t *testing.T) {
		build := exec.Command("./build.sh")
		build.Dir = example
		build.Env = append(os.Environ(), "OUTPUT_DIR="+t.TempDir(), "VERSIONS=3.6 3.7", "CLUSTER_PROVIDER=local", "CLUSTER_ARCH="+pipelines.HostArch())
		if said, err := build.CombinedOutput(); err != nil || strings.Count(string(said), "is cached") != 3 {
			t.Errorf("%v\n%s", err, said)
		}
	})
}

func checkResult(t *testing.T, got job) {
	if got.Status != "passed" || got.Provider != "local" || got.Tests.Passed != 11 || got.Tests.Failed+got.Tests.Flaky != 0 ||
		got.Values["UNAME_M"] != pipelines.HostArch() || len(got.Monitors) != 1 || got.Monitors[0].Status != "passed" {
		t.Errorf("got %+v", got)
	}
	var upgraded, skipped []string
	for _, step := range got.Steps {
		if step.Kind == "upgrade" {
			upgraded = append(upgraded, step.Node)
		}
		if step.Status != "passed" {
			skipped = append(skipped, step.Name+" "+step.Status+": "+step.Reason)
		}
	}
	if !slices.Equal(upgraded, []string{"member-0", "member-1", "member-2"}) {
		t.Errorf("upgraded %v", upgraded)
	}
	if !slices.Equal(skipped, []string{"load-balancer skipped: provider local has no load_balancer"}) {
		t.Errorf("the steps that did not pass are %q", skipped)
	}
}

// read returns the contents of the files that match, and at least one.
func read(t *testing.T, dir, pattern string) (contents []string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			contents = append(contents, string(text))
		}
	}
	if len(contents) == 0 {
		t.Fatalf("no %s in %s", pattern, dir)
	}
	return contents
}

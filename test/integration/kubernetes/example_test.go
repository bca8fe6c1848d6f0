//go:build integration && linux

package kubernetes_test

import (
	"os"
	"path/filepath"
	"testing"

	"orchestrator/internal/result"
)

const example = "../../../pipelines/examples/kubernetes"

func applyExample(t *testing.T, args ...string) *invocation {
	pipeline, err := filepath.Abs(example)
	must(t, err)
	return start(t, t.TempDir(), append([]string{"apply", pipeline, "--out", "out"}, args...)...)
}

func TestExampleUpgradesAControlPlane(t *testing.T) {
	run := applyExample(t).exits(0, "provider local has no load_balancer")
	if got, want := run.job().Tests, (result.Tests{Passed: 20}); got != want {
		t.Errorf("tests %+v, want %+v", got, want)
	}
	wantPhrases(t, run.published(), "started kube-apiserver Kubernetes v1.33.4", "started kube-apiserver Kubernetes v1.34.3", "kube-scheduler.log")
}

func TestExampleRefusesAFolderWithAnotherVersion(t *testing.T) {
	old := os.Getenv("KUBERNETES_OLD_BIN")
	run := applyExample(t, "--var", "from_programs="+old, "--var", "to_programs="+old).exits(1)
	wantPhrases(t, run.published(), "holds Kubernetes v1.33.4, not 1.34.3")
}

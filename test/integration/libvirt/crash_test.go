//go:build integration

package libvirt_test

import (
	"strings"
	"testing"

	"orchestrator/test/harness"
)

func platform(l *lab) harness.Platform {
	l = l.with(warm)
	return harness.Platform{
		Provider:    strings.Replace(l.providerBlock(), `"libvirt" {`, "\"it\" {\n  type = \"libvirt\"", 1),
		LeftNothing: func(t *testing.T, _ *harness.Project) { l.wantClean(t) },
	}
}

func TestKillInEachStageThenGCLeavesNothing(t *testing.T) { platform(system(t)).KillThenGC(t) }

func TestKillInASuiteThenResumeDoesNotInstallAgain(t *testing.T) {
	platform(system(t)).KillThenResume(t)
}

func TestTwoStoresOnOneDaemonLeaveEachOtherAlone(t *testing.T) {
	l := system(t)
	theirs, ours := platform(l).Staged(t), platform(l).Staged(t)
	harness.KillIn(t, theirs, "suite")
	harness.KillIn(t, ours, "prepare")

	ours.Run(0, "gc", "pipeline.hcl", "--foreign")
	if left := l.leftovers(t, ours.Result().Jobs[0].Clusters[0].ID); len(left) > 0 {
		t.Errorf("gc left %q", left)
	}
	// The other store's orphan still has the files that its install step wrote.
	theirs.Run(0, "resume", "last")
	if clusters := theirs.Result().Jobs[0].Clusters; len(clusters) != 1 {
		t.Errorf("the other store's job needed the clusters %+v", clusters)
	}
	l.wantClean(t)
}

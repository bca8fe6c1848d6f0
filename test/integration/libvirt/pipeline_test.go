//go:build integration

package libvirt_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"orchestrator/internal/clitest"
)

const (
	testerID   = 64056
	testerHome = "/var/lib/tester"
)

// One cluster holds every architecture. The user has no configuration, and no daemon runs for them.
func TestUnprivilegedUserAppliesAMixedCluster(t *testing.T) {
	session(t)
	// The programs and the images may lie where only root can see them.
	shell(t, `mkdir -p "$1/bin" "$1/.cache/orchestrator/images" && cp "$(command -v orchestrator)" "$(command -v `+pluginName+`)" testdata/mixed.hcl "$1/bin" &&
		cp -r "$ORCHESTRATOR_IMAGE_DIR"/small-* "$1/.cache/orchestrator/images" && ln -s /usr/bin/bash "$1/bin"`, testerHome)
	lendCapabilities(t, testerHome+"/.cache/libvirt/qemu/cache", testerHome, "tester:tester")
	apply := exec.Command(testerHome+"/bin/orchestrator", "apply", "bin/mixed.hcl", "--out", "out")
	apply.Dir = testerHome
	apply.Env = append(clitest.Isolated(testerHome), "HOME="+testerHome, "PATH="+emulators+":"+testerHome+"/bin")
	apply.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: testerID, Gid: testerID}}
	exits(t, 0, apply)

	var machines, consoles int
	must(t, filepath.WalkDir(testerHome+"/out", func(path string, _ os.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		if filepath.Base(path) == "machine" && strings.Contains(path, strings.TrimSpace(string(text))+"-0") {
			machines++
		}
		if strings.Contains(path, "console") && strings.Count(string(text), "guest: ready") == 2 {
			consoles++
		}
		return err
	}))
	if machines != 4 || consoles != 4 {
		t.Errorf("four nodes must each leave their machine's name and a console log of two boots, and %d and %d did:\n%s", machines, consoles, shell(t, `find "$1"/out -type f`, testerHome))
	}
	own := &lab{session(t).options, "qemu+unix:///session?socket=" + testerHome + "/.cache/libvirt/libvirt-sock", testerHome + "/.local/share/libvirt/images"}
	own.wantClean(t)
	if logs, _ := filepath.Glob(testerHome + "/.cache/libvirt/qemu/log/*"); len(logs) > 0 {
		t.Errorf("left behind: %q", logs)
	}
}

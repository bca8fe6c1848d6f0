//go:build integration

package libvirt_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orchestrator/providers"
)

// diskGroup returns one node that the firmware boots from a disk with nothing in it but a first sector.
func diskGroup(t *testing.T, arch, sector string) providers.NodeGroup {
	g := group("n", arch, 1)
	g.ImageFile, g.MemoryBytes, g.DiskBytes = filepath.Join(t.TempDir(), "disk.raw"), 512<<20, 64<<20
	must(t, os.WriteFile(g.ImageFile, []byte(sector), 0o600))
	must(t, os.Truncate(g.ImageFile, 1<<20))
	return g
}

// pcSector returns a boot sector that writes a text to the serial port, and halts.
func pcSector(text string) string {
	const code = "\xbe\x15\x7c" + "\xba\xf8\x03" + "\x31\xc0\x8e\xd8" + // si = the text; dx = the port; ds = 0
		"\xac\x84\xc0\x74\x03\xee\xeb\xf8" + // write each byte up to a zero
		"\xf4\xeb\xfd"
	return code + text + strings.Repeat("\x00", 510-len(code+text)) + "\x55\xaa"
}

func TestFirmwareBootsAnOverlayOfADownloadedDisk(t *testing.T) {
	l := system(t)
	g := diskGroup(t, "x86_64", pcSector("sector login:"))
	shell(t, `qemu-img convert -f raw -O qcow2 "$1" "$1.qcow2" && xz "$1.qcow2"`, g.ImageFile)
	served, err := os.ReadFile(g.ImageFile + ".qcow2.xz")
	must(t, err)
	url := serve(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(served) })
	g.ImageFile, g.Image, g.UserData = "", fmt.Sprintf("%s/disk.qcow2.xz#sha256=%x", url, sha256.Sum256(served)), []byte(ignition)
	t.Setenv("ORCHESTRATOR_IMAGE_DIR", t.TempDir())

	c := l.newCluster(t, g).create(t)
	eventually(t, "the boot sector", func() error {
		if console := c.console(t, "n-0"); !strings.Contains(console, "sector login:") {
			return fmt.Errorf("the console says %q", console)
		}
		return nil
	})
	wantText(t, c.said(), "download")
	wantText(t, l.virsh(t, "domblkinfo", c.domain("n-0"), "vda"), fmt.Sprint(g.DiskBytes))
	wantText(t, l.virsh(t, "dumpxml", c.domain("n-0")), "<backingStore type='file'", "orchestrator-images/sha256-")
	if user := c.node("n-0").SSH.User; user != "core" {
		t.Errorf("the user of a node with Ignition is %q", user)
	}
	c.destroy(t)
	l.wantClean(t)
}

// None of these has a boot_timeout that would end within the tests' own, but for the one that hangs.
func TestGuestThatDoesNotComeUpFailsWithItsConsole(t *testing.T) {
	l := system(t).with(warm).with(options("boot_timeout", "10h"))
	scripted := func(script string) providers.NodeGroup {
		g := group("n", "x86_64", 1)
		g.UserData = []byte("#!/bin/sh\n" + script)
		return g
	}
	for name, bad := range map[string]struct {
		lab   *lab
		group providers.NodeGroup
		words []string
	}{
		"Panic":          {l, scripted("echo c >/proc/sysrq-trigger"), []string{"had a kernel panic", "Kernel panic - not syncing: sysrq"}},
		"FailedUserData": {l, scripted("echo last words; exit 1"), []string{"failed to run its user data", "last words"}},
		"BlankPC":        {l, diskGroup(t, "x86_64", "blank"), []string{"has nothing to boot", "No bootable device"}},
		"BlankZ":         {l, diskGroup(t, "s390x", "blank"), []string{"stopped while it was booting", "console ends"}},
		"BlankPower":     {l, diskGroup(t, "ppc64le", "blank"), []string{"has nothing to boot", "console ends"}},
		"Hang":           {l.with(options("boot_timeout", "1s")), diskGroup(t, "x86_64", pcSector("stuck")), []string{"boot_timeout of 1s", "console"}},
	} {
		t.Run(name, func(t *testing.T) {
			err := bad.lab.newCluster(t, bad.group).tryCreate(t)
			if err == nil {
				t.Fatal("it came up")
			}
			t.Log(err)
			wantText(t, err.Error(), append(bad.words, "node n-0")...)
		})
	}
	l.wantClean(t)
}

//go:build integration

package libvirt_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"orchestrator/images"
)

// An aarch64 guest's random generator has a seed when its boot is saved, and an x86_64 guest's has none.
func TestWarmNodesShareNothingOfTheirSavedBoot(t *testing.T) {
	for arch, short := range map[string]string{"x86_64": "amd64", "aarch64": "arm64"} {
		t.Run(arch, func(t *testing.T) { shareNothing(t, arch, short) })
	}
}

func shareNothing(t *testing.T, arch, short string) {
	const clockError = 5 * time.Second
	l := system(t).with(warm)
	first := l.newCluster(t, group("first", arch, 1)).create(t)
	// A clock that went on from the saved boot's must be wrong by now.
	saved, _ := filepath.Glob(l.storage + "/orchestrator-images/boot-" + short + "-*.done")
	if len(saved) != 1 {
		t.Fatalf("the host must keep one saved boot, and keeps %q", saved)
	}
	info, err := os.Stat(saved[0])
	must(t, err)
	time.Sleep(time.Until(info.ModTime().Add(2 * clockError)))
	second := l.newCluster(t, group("second", arch, 2)).create(t)

	seen := map[string]string{}
	for _, c := range []*cluster{first, second} {
		for _, node := range c.Nodes {
			if console := c.console(t, node.Name); strings.Contains(console, images.SmallBooting) {
				t.Errorf("%s booted a kernel:\n%s\n%s", node.Name, c.said(), console)
			}
			before := time.Now()
			facts := strings.Fields(c.run(t, node.Name, `date +%s; hostname; ip -4 -o address show eth0 | awk '{print $4}'
				cat /sys/class/net/eth0/address /proc/sys/kernel/random/boot_id
				for file in /dev/urandom /etc/dropbear/host_key; do head -c 100 $file | md5sum | cut -c -32; done`))
			seconds, _ := strconv.ParseInt(facts[0], 10, 64)
			if clock := time.Unix(seconds, 0); clock.Before(before.Add(-clockError)) || clock.After(time.Now().Add(clockError)) {
				t.Errorf("at %s the clock of %s says %s", before, node.Name, clock)
			}
			if len(facts) != 7 || facts[1] != node.Name || facts[2] != node.Address+"/24" {
				t.Errorf("%s at %s says %q", node.Name, node.Address, facts)
			}
			for _, fact := range facts[1:] {
				if other, shared := seen[fact]; shared {
					t.Errorf("%s and %s share %s", other, node.Name, fact)
				}
				seen[fact] = node.Name
			}
			c.want(t, node.Name, "cat .ssh/authorized_keys", strings.TrimSpace(c.request.SSHPublicKey))
		}
	}
	second.run(t, "second-0", "hostname >name && httpd")
	second.want(t, "second-1", "wget -qO- http://second-0/name; ls name 2>/dev/null || true", "second-0")
	first.destroy(t)
	second.destroy(t)
	l.wantClean(t)
}

func TestNodeCommandsActOnGuestsFromAStep(t *testing.T) {
	l := system(t).with(warm)
	newProject(t, l, `job "power" {
  cluster {
    provider = "libvirt"
    nodes "stays" {}
    nodes "goes" {}
  }
  install "mark" {
    on  = "stays"
    run = "cp /proc/sys/kernel/random/boot_id first-boot"
  }
  install "power" {
    run = <<-END
      states() { virsh -q -c qemu:///system list --all | sed 's/.*_//' | sort | xargs; }
      orchestrator node stop stays-0
      test "$(states)" = "goes-0 running stays-0 shut off"
      orchestrator node delete goes-0
      orchestrator node start stays-0
      test "$(states)" = "stays-0 running"
    END
  }
  suite "restarted" {
    on  = ["stays", "goes"]
    run = "test $(cat first-boot) != $(cat /proc/sys/kernel/random/boot_id)"
  }
}`).run(t, 0, "apply", "pipeline.hcl")
	l.wantClean(t)
}

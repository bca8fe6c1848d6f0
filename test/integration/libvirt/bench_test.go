//go:build integration

package libvirt_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"orchestrator/images"
)

// timeCreate returns a cluster of one node, and the time from the call of Create to the end of a command over SSH.
func timeCreate(b *testing.B, l *lab, arch string) (*cluster, time.Duration) {
	c := l.newCluster(b, group("n", arch, 1))
	_, err := c.plugin.Reserve(b.Context(), c.request)
	must(b, err)
	began := time.Now()
	c.Cluster, err = c.plugin.Create(b.Context(), c.request, func(string) {})
	must(b, err)
	c.run(b, "n-0", "true")
	return c, time.Since(began)
}

// timeVirsh starts a cluster's guest again with a blank disk, by `virsh create`, and times it to the same command.
func timeVirsh(b *testing.B, l *lab, c *cluster) time.Duration {
	name, definition := c.domain("n-0"), filepath.Join(b.TempDir(), "domain.xml")
	files := filepath.Join(l.storage, strings.TrimSuffix(name, "_n-0"), "n-0")
	must(b, os.WriteFile(definition, []byte(l.virsh(b, "dumpxml", "--inactive", name)), 0o600))
	l.virsh(b, "destroy", name)
	l.virsh(b, "undefine", name)
	shell(b, `qemu-img create -q -f qcow2 "$1.qcow2" 2G && : >"$1.console"`, files)
	l.list(b)

	began := time.Now()
	shell(b, `virsh -q -c "$1" create "$2"`, l.virshURI, definition)
	// A login that came too early would wait for TCP to try again.
	for console := []byte{}; !strings.Contains(string(console), images.SmallReady); console, _ = os.ReadFile(files + ".console") {
		if time.Sleep(20 * time.Millisecond); time.Since(began) > patience {
			b.Fatalf("the guest did not boot: %s", console)
		}
	}
	c.run(b, "n-0", "true")
	return time.Since(began)
}

func BenchmarkCreateToSSH(b *testing.B) {
	for _, arch := range images.Architectures() {
		b.Run(arch.Name, func(b *testing.B) {
			var total time.Duration
			for b.Loop() {
				c, took := timeCreate(b, session(b), arch.Name)
				c.destroy(b)
				total += took
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total.Seconds()/float64(b.N), "s/node")
		})
	}
}

func BenchmarkBesideVirsh(b *testing.B) {
	for _, arch := range images.Architectures() {
		b.Run(arch.Name, func(b *testing.B) {
			l := session(b)
			timeWarm := func() time.Duration {
				if arch.LosesTimer {
					return 0
				}
				c, took := timeCreate(b, l.with(warm), arch.Name)
				defer c.destroy(b)
				if strings.Contains(c.console(b, "n-0"), images.SmallBooting) {
					b.Fatal("a warm node booted a kernel")
				}
				return took
			}
			timeWarm() // saves the boot
			var virsh, cold, restored time.Duration
			for b.Loop() {
				c, took := timeCreate(b, l, arch.Name)
				cold, virsh = cold+took, virsh+timeVirsh(b, l, c)
				c.destroy(b)
				restored += timeWarm()
			}
			b.ReportMetric(0, "ns/op")
			for unit, total := range map[string]time.Duration{"virsh-s": virsh, "cold-s": cold, "warm-s": restored} {
				b.ReportMetric(total.Seconds()/float64(b.N), unit)
			}
			b.ReportMetric(cold.Seconds()/virsh.Seconds(), "cold/virsh")
			b.ReportMetric(restored.Seconds()/virsh.Seconds(), "warm/virsh")
		})
	}
}

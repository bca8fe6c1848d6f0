//go:build integration

package libvirt_test

import (
	"testing"

	"orchestrator/providers"
	"orchestrator/providers/providertest"
)

// Each architecture takes another kind of daemon, which covers both in three runs. The suite reboots a node.
func TestConformance(t *testing.T) {
	for _, run := range []struct {
		arch, daemon string
		lab          func(testing.TB) *lab
	}{{"x86_64", "session", session}, {"s390x", "system", system}, {"ppc64le", "remote", remote}} {
		t.Run(run.arch+"_"+run.daemon, func(t *testing.T) {
			l := run.lab(t)
			t.Parallel()
			providertest.Run(t, providertest.Config{
				Executable: pluginName, Options: l.options, Arch: run.arch,
				Leftovers: func(stamp providers.Stamp) []string { return l.leftovers(t, "_"+stamp.Owner+"_"+stamp.Cluster+"_") },
			})
		})
	}
}

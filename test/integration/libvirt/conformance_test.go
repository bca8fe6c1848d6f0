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
		cluster      providers.Options
	}{{"ppc64le", "remote", remote, nil}, {"s390x", "system", system, warm}, {"x86_64", "session", session, nil}} {
		t.Run(run.arch+"_"+run.daemon, func(t *testing.T) {
			l := run.lab(t)
			t.Parallel()
			providertest.Run(t, providertest.Config{
				Executable: pluginName, Options: l.options, ClusterOptions: run.cluster, Arch: run.arch,
				Leftovers: func(stamp providers.Stamp) []string { return l.leftovers(t, "_"+stamp.Owner+"_"+stamp.Cluster+"_") },
			})
		})
	}
}

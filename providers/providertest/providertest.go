// Package providertest is the conformance suite that every provider passes. It starts the plugin's
// executable afresh for each call, and talks to it as the orchestrator does.
//
// A whole run makes four nodes, at most two at once, and cuts two of them off as they are made.
package providertest

import (
	"testing"
	"time"

	"orchestrator/providers"
)

// Config says which plugin to test, and what to ask of it.
type Config struct {
	// Executable is the plugin's path, or its name on PATH. Env is added to its environment.
	Executable string
	Env        map[string]string
	// Options and ClusterOptions are those of the provider and cluster blocks.
	Options, ClusterOptions providers.Options
	// Arch is a canonical name, such as "x86_64".
	Arch string
	// Group is the template of every node group. The suite sets its name, count and architecture.
	// Its image needs a POSIX shell; busybox's httpd or python3; and wget, curl or python3.
	Group providers.NodeGroup
	// Timeout limits each call, and each wait for a node. The default is ten minutes.
	Timeout time.Duration
	// Nodes says how far the nodes can be tested. Only a stand-in for the platform should set it.
	Nodes Realism
	// Leftovers, if set, asks the platform itself what exists of a cluster, as List may be wrong.
	// It must return nothing after Destroy.
	Leftovers func(stamp providers.Stamp) []string
}

// Realism is how much of a machine a node is.
type Realism int

// The degrees of realism.
const (
	// Real nodes are tested in full.
	Real Realism = iota
	// ShellOnly nodes run commands, but have no network, architecture or boot of their own.
	ShellOnly
	// Imaginary nodes are never contacted.
	Imaginary
)

// Run runs the suite as subtests of t. It destroys all that it makes, and touches nothing else.
func Run(t *testing.T, config Config) {
	t.Helper()
	if config.Executable == "" || config.Arch == "" {
		t.Fatal("providertest.Config needs Executable and Arch")
	}
	if config.Timeout == 0 {
		config.Timeout = 10 * time.Minute
	}
	for _, test := range []struct {
		name string
		run  func(*harness)
	}{
		{"Describe", testDescribe},
		{"Validate", testValidate},
		{"AbsentCluster", testAbsentCluster},
		{"Reserve", testReserve},
		{"NoNodes", testNoNodes},
		{"ExactStamps", testExactStamps},
		{"CancelledCreate", testCancelledCreate},
		{"OrphanedCreate", testOrphanedCreate},
		{"Cluster", testCluster},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newHarness(t, config)) })
	}
}

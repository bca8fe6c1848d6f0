//go:build integration

package cloudtest

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"orchestrator/internal/result"
	"orchestrator/internal/sshtest"
	"orchestrator/test/harness"
)

// Commands drives the built orchestrator and plugin, as a user does.
func Commands(t *testing.T, platform Platform) {
	t.Parallel()
	for name, test := range map[string]func(*served){
		"EtcdExampleUpgradesBehindALoadBalancer":  etcdExample,
		"BastionCarriesStepsAndChecks":            throughBastion,
		"ReclaimedSpotMachineIsAnInfraError":      spotLoss,
		"KilledWhileProvisioningIsCollected":      killedThenCollected,
		"BadPlanIsRefusedBeforeAnyCall":           badPlans,
		"MissingCredentialsAreNamed":              missingCredentials,
		"DeniedCallIsNamedAndLeavesNothingBehind": deniedApply,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(serve(t, platform, 2379))
		})
	}
}

func (s *served) project(steps string) *harness.Project {
	return harness.NewProject(s, s.providerBlock("")+oneNodeJob+steps+"\n}\n", environ(s.env)...)
}

const oneNodeJob = `
variable "arch" { default = "x86_64" }
job "one" {
  cluster {
    provider = "it"
    arch     = var.arch
    attempts = 1
    nodes "node" { count = 1 }
    endpoint "ssh" {
      on   = "node"
      port = 20022
    }
  }
`

const trivialSuite = `suite "s" { run = "true" }`

func etcdExample(s *served) {
	project := harness.NewProject(s, "", environ(s.env)...)
	Must(s, os.CopyFS(project.Path("etcd"), os.DirFS("../../../pipelines/examples/etcd")))
	// The stand-in's machines share this machine's network, so only one could listen on every address.
	project.Write("etcd/member.sh", strings.Replace(project.Read("etcd/member.sh"), "listen=0.0.0.0", "listen=$NODE_ADDRESS", 1))
	standIn := map[string]any{"endpoint": s.url, "ssh_port": sshPort, "cidr": s.settings["cidr"]}
	project.Run(0, "apply", "etcd", "--out", "out", "--var", "provider="+s.Type, "--var", `allowed_cidrs=["127.0.0.0/8"]`,
		"--var", "project="+s.Options["project"], "--var", "cloud_options="+asJSON(standIn), "--var", "emulated=true")
	job := project.Result().Jobs[0]
	for _, step := range job.Steps {
		if step.Status != result.Passed {
			s.Errorf("every step must run and pass: %+v", step)
		}
	}
	if job.Provider != s.Type || job.Tests.Passed != 12 {
		s.Errorf("got %+v", job)
	}
	s.leftNothing(project)
}

func throughBastion(s *served) {
	public, private, err := ed25519.GenerateKey(nil)
	Must(s, err)
	authorized, err := ssh.NewPublicKey(public)
	Must(s, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	Must(s, err)
	bastion := sshtest.New(s, sshtest.Config{User: "jump", AuthorizedKeys: []string{string(ssh.MarshalAuthorizedKey(authorized))}})
	delete(s.settings, "cidr")
	s.settings["subnet"], s.settings["bastion"], s.settings["bastion_host_key"] = s.Subnet, "jump@"+bastion.Address, bastion.HostKey
	project := harness.NewProject(s, s.providerBlock(`secrets = { BASTION_KEY_FILE = "key" }`)+`secret "key" { file = "key" }`+oneNodeJob+`
  install "i" {
    on  = "node"
    run = "echo kept > file"
  }
  ready {
    stable_for = "100ms"
    tcp "ssh" { endpoint = "ssh" }
  }
  suite "power" { run = "orchestrator node stop node-0 && orchestrator node start node-0" }
  suite "kept" {
    needs = ["power"]
    on    = "node"
    run   = "grep kept file"
  }
}`, environ(s.env)...)
	project.Write("key", string(pem.EncodeToMemory(block)))
	project.Run(0, "apply", "pipeline.hcl", "--out", "out")
	s.leftNothing(project)
}

func spotLoss(s *served) {
	s.settings["spot"] = true
	project := s.project(`suite "s" { run = "touch began; until [ -e reclaimed ]; do sleep 0.1; done; exit 1" }`)
	apply := project.Start("apply", "pipeline.hcl", "--out", "out")
	harness.Eventually(s, "the suite", func() bool {
		_, err := os.Stat(project.Path("began"))
		return err == nil || apply.Exited()
	})
	for _, machine := range s.cloud.Machines() {
		s.cloud.Reclaim(machine.ID, false)
	}
	project.Write("reclaimed", "")
	apply.Exits(3)
	apply.Says("lost node-0")
	s.leftNothing(project)
}

func killedThenCollected(s *served) {
	project := s.project(`suite "s" { run = "sleep 1000" }`)
	apply := project.Start("apply", "pipeline.hcl", "--out", "out")
	harness.Eventually(s, "a machine", func() bool { return len(s.cloud.Machines()) > 0 || apply.Exited() })
	apply.Kill()
	if len(s.cloud.Machines()) != 1 {
		s.Fatalf("no machine was made:\n%s", apply.Stderr())
	}
	project.Run(0, "gc")
	s.leftNothing(project)
}

func badPlans(s *served) {
	for _, arch := range []string{"s390x", "ppc64le"} {
		plan := s.project(trivialSuite).Run(2, "plan", "pipeline.hcl", "--var", "arch="+arch)
		plan.Says("has no " + arch + " machines")
		plan.Says("libvirt")
		plan.Says("pipeline.hcl")
	}
	s.project(trivialSuite).Run(0, "plan", "pipeline.hcl", "--var", "arch=arm64")
	delete(s.settings, "allowed_cidrs")
	s.project(trivialSuite).Run(2, "apply", "pipeline.hcl").Says("nothing may reach the nodes")
	if count := s.requests.Load(); count > 0 {
		s.Errorf("the cloud got %d requests", count)
	}
}

func missingCredentials(s *served) {
	s.env[s.Credentials], s.env["HOME"] = "", s.TempDir()
	project := s.project(trivialSuite)
	apply := project.Run(3, "apply", "pipeline.hcl", "--out", "out")
	apply.Says(s.Credentials)
	if len(s.everything()) != len(s.before) {
		s.Errorf("the cloud has %q", s.everything())
	}
}

func deniedApply(s *served) {
	s.denied.Store(s.Launch)
	project := s.project(trivialSuite)
	project.Run(3, "apply", "pipeline.hcl", "--out", "out").Says("need the permission " + s.Launch)
	s.leftNothing(project)
}

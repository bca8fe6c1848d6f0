package harness

import (
	"fmt"
	"strings"
	"testing"

	"orchestrator/internal/result"
)

// Platform is a provider that the crash tests run on.
type Platform struct {
	// Provider is a provider block, whose label is "it".
	Provider string
	Env      []string
	// LeftNothing demands that the provider has nothing of the project's any more.
	LeftNothing func(*testing.T, *Project)
}

// stagedJob stops in the step that var.stop names, once, and leaves processes running wherever it can.
const stagedJob = `
variable "stop" { default = "" }

locals {
  run = { for stage in ["prepare", "install", "upgrade", "suite", "collect", "teardown"] : stage => join("\n", [
    "sleep 1000 &",
    "echo ${stage} >> ran",
    var.stop == stage ? "if mkdir stopped; then echo stopped here; sleep 1000; fi" : "",
  ]) }
}

job "staged" {
  cluster {
    provider = "it"
    nodes "node" { count = 1 }
  }
  prepare "p" { run = local.run.prepare }
  install "i" {
    on  = "node"
    run = local.run.install
  }
  ready {
    stable_for = var.stop == "ready" ? "10m" : "100ms"
    command "installed" {
      on      = "node"
      timeout = "1m"
      run     = "grep install ran"
    }
  }
  upgrade "u" {
    on  = "node"
    run = local.run.upgrade
    until {
      stable_for = "100ms"
      command "upgraded" { run = "true" }
    }
  }
  suite "s" {
    on  = "node"
    run = "${local.run.suite}\ncp ran $SHARED_DIR/"
  }
  collect "c" {
    on  = "node"
    run = local.run.collect
  }
  teardown "t" { run = "${local.run.teardown}\ncp $SHARED_DIR/ran ran-on-node || true" }
}
`

// Staged returns a project whose one job has a step of every kind.
func (p Platform) Staged(t *testing.T) *Project { return NewProject(t, p.Provider+stagedJob, p.Env...) }

// KillIn applies a staged project, and kills the orchestrator in a stage.
func KillIn(t *testing.T, project *Project, stage string) {
	t.Helper()
	apply := project.Start("apply", "pipeline.hcl", "--out", "out", "--var", "stop="+stage)
	switch stage {
	case "reserve":
		apply.Await("reserving cluster")
	case "provision":
		// The next line comes from the provider, in the middle of its work.
		apply.Await("prepare p passed")
		Eventually(t, "the provider", func() bool {
			_, rest, _ := strings.Cut(apply.Stderr(), "prepare p passed")
			return apply.Exited() || strings.Count(rest, "\n") > 1
		})
	case "ready":
		apply.Await("gate ready started")
	case "destroy":
		apply.Await("teardown t passed")
	default:
		folder := fmt.Sprintf("%s-%c@node-0", stage, stage[0])
		if stage == "prepare" || stage == "teardown" {
			folder = strings.TrimSuffix(folder, "@node-0")
		}
		Eventually(t, "the step to stop", func() bool {
			return apply.Exited() || strings.Contains(project.Read("out/staged/artifacts/"+folder+"/build-log.txt"), "stopped here")
		})
		if apply.Exited() {
			t.Fatalf("the run ended before its %s step:\n%s", stage, apply.Stderr())
		}
	}
	apply.Kill()
}

// KillThenGC kills a run in each stage, and demands that one gc leaves nothing.
func (p Platform) KillThenGC(t *testing.T) {
	for _, stage := range []string{"reserve", "prepare", "provision", "install", "ready", "upgrade", "suite", "collect", "teardown", "destroy"} {
		t.Run(stage, func(t *testing.T) {
			project := p.Staged(t)
			KillIn(t, project, stage)
			project.Run(0, "gc")
			project.LeftNothing()
			p.LeftNothing(t, project)
			if status := project.Result().Status; status == result.Running {
				t.Errorf("after gc the run is %s", status)
			}
		})
	}
}

// KillThenResume kills a run in its suite, and demands that resume finishes it on the same cluster.
func (p Platform) KillThenResume(t *testing.T) {
	project := p.Staged(t)
	KillIn(t, project, "suite")
	project.Run(0, "resume", "last")
	if got, want := project.Read("ran-on-node"), "install\nupgrade\nsuite\nsuite\n"; got != want {
		t.Errorf("the node ran %q, want %q", got, want)
	}
	if clusters := project.Result().Jobs[0].Clusters; len(clusters) != 1 {
		t.Errorf("the job had the clusters %+v", clusters)
	}
	project.LeftNothing()
	p.LeftNothing(t, project)
}

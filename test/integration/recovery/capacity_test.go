//go:build integration

package recovery_test

import (
	"slices"
	"strings"
	"testing"

	"orchestrator/test/harness"
)

func TestTwentyProcessesAndALoopingGCShareACapacityOfTwo(t *testing.T) {
	project := harness.NewProject(t, `
provider "local" { capacity = 2 }

job "j" {
  cluster {
    provider = "local"
    nodes "node" { count = 1 }
  }
  prepare "p" { run = "echo + >> tally" }
  suite "s" {
    on  = "node"
    run = "sleep 0.3; test -d $HOME; ls -d $ORCHESTRATOR_LOCAL_DIR/*/ | wc -l >> $PROJECT/standing"
  }
  teardown "t" { run = "echo - >> tally" }
}`)
	project.Env = append(project.Env, "PROJECT="+project.Dir)
	var applies []*harness.Command
	for range 20 {
		applies = append(applies, project.Start("apply", "pipeline.hcl"))
	}
	for slices.ContainsFunc(applies, func(c *harness.Command) bool { return !c.Exited() }) {
		project.Run(0, "gc", "pipeline.hcl").Says("nothing to clean up")
	}
	waited := false
	for _, apply := range applies {
		apply.Exits(0)
		waited = waited || strings.Contains(apply.Stderr(), "waiting for capacity on local: behind j of run ")
	}
	now, most := 0, 0
	for change := range strings.FieldsSeq(project.Read("tally")) {
		now += map[string]int{"+": 1, "-": -1}[change]
		most = max(most, now)
	}
	standing := strings.Fields(project.Read("standing"))
	if most != 2 || len(standing) != 20 || slices.Max(standing) != "2" || !waited {
		t.Errorf("at most %d jobs ran at once, they saw %v clusters, and waited is %v", most, standing, waited)
	}
	project.LeftNothing()
}

func TestJobsAreServedInTheOrderInWhichTheyCame(t *testing.T) {
	project := harness.NewProject(t, `
variable "name" {}
provider "local" { capacity = 1 }

job "j" {
  cluster { provider = "local" }
  suite "s" { run = "echo ${var.name} >> order; until test -e go; do sleep 0.05; done" }
}`)
	var applies []*harness.Command
	for i, name := range []string{"a", "b", "killed", "c", "d"} {
		apply := project.Start("apply", "pipeline.hcl", "--var", "name="+name)
		if i == 0 {
			apply.Await("suite s started")
		} else {
			apply.Await("waiting for capacity")
		}
		if name == "killed" {
			apply.Kill()
		} else {
			applies = append(applies, apply)
		}
	}
	project.Write("go", "")
	for _, apply := range applies {
		apply.Exits(0)
	}
	if got := project.Read("order"); got != "a\nb\nc\nd\n" {
		t.Errorf("the order was %q", got)
	}
}

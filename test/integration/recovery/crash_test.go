//go:build integration

package recovery_test

import (
	"fmt"
	"strings"
	"testing"

	"orchestrator/test/harness"
)

var local = harness.Platform{
	Provider: `provider "it" { type = "local" }`,
	// A project's own check covers local nodes.
	LeftNothing: func(*testing.T, *harness.Project) {},
}

func TestKillInEachStageThenGCLeavesNothing(t *testing.T) { local.KillThenGC(t) }

func TestKillInASuiteThenResumeDoesNotInstallAgain(t *testing.T) { local.KillThenResume(t) }

// The stages above are where a run lingers. This also hits the short moments between them.
func TestKillAfterEveryLineOfProgressIsMendedByOneCommand(t *testing.T) {
	whole := local.Staged(t).Run(0, "apply", "pipeline.hcl")
	for lines := 1; lines < strings.Count(whole.Stderr(), "\n"); lines++ {
		for _, command := range [][]string{{"gc"}, {"resume", "last"}} {
			t.Run(fmt.Sprint(command[0], " after line ", lines), func(t *testing.T) {
				t.Parallel()
				project := local.Staged(t)
				apply := project.Start("apply", "pipeline.hcl")
				harness.Eventually(t, "the line", func() bool { return apply.Exited() || strings.Count(apply.Stderr(), "\n") >= lines })
				apply.Kill()
				mend := project.Start(command...)
				if code := mend.Wait(); code != 0 {
					// A step without retries that was cut off is the one thing that resume cannot finish.
					mend.Says("its outcome is unknown")
					if command[0] == "gc" || code != 3 {
						mend.Exits(0)
					}
				}
				project.LeftNothing()
			})
		}
	}
}

func TestLiveRunIsLeftAlone(t *testing.T) {
	project := local.Staged(t)
	apply := project.Start("apply", "pipeline.hcl", "--var", "stop=suite")
	apply.Await("suite s (on node-0) started")
	project.Run(0, "gc", "pipeline.hcl", "--foreign").Says("nothing to clean up")
	project.Run(2, "resume", "last").Says("is in the hands of another process")
	project.Run(2, "destroy", "last").Says("is in the hands of another process")

	follow := project.Start("logs", "last", "--follow")
	follow.Await("stopped here")
	signal(t, apply, interrupt)
	apply.Exits(130)
	follow.Exits(0)
	follow.Says("teardown t passed")
	project.LeftNothing()
}

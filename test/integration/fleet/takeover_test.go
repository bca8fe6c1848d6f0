//go:build integration

package fleet_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"orchestrator/internal/result"
	"orchestrator/test/harness"
)

// inSuite runs onCluster on a first worker up to its long suite, and then starts a second with more arguments.
func (l *lab) inSuite(second ...string) (apply, first, other *harness.Command) {
	l.t.Helper()
	l.serve("server")
	first = l.worker("first")
	apply = l.apply()
	l.awaitLines(apply, "began", 1)
	return apply, first, l.worker("second", second...)
}

// passedOnce demands one verdict, one cluster, one install and one teardown.
func (l *lab) passedOnce(apply *harness.Command) {
	l.t.Helper()
	apply.Exits(0)
	if job := l.result().Jobs[0]; len(job.Clusters) != 1 || !job.Clusters[0].Destroyed {
		l.t.Errorf("the job had the clusters %+v", job.Clusters)
	}
	if verdicts := l.verdicts(); verdicts != 1 {
		l.t.Errorf("the job has %d verdicts", verdicts)
	}
	l.holds("ended", "suite\n")
	l.holds("torn-down", installedOnce)
	l.holdsNothing()
}

func (l *lab) verdicts() int {
	return query[int](l, "SELECT count(*) FROM records WHERE body::jsonb ->> 'type' = '"+string(result.JobFinished)+"'")
}

const emulatedLibvirt = `provider "libvirt" { options = { accelerator = "emulation" } }`

// guests returns the QEMU processes of this fleet's clusters.
func (l *lab) guests() (found []string) {
	owner := query[string](l, "SELECT owner FROM fleet")
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range commands {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "guest=orchestrator_"+owner) {
			found = append(found, file)
		}
	}
	return found
}

// killOnLibvirt returns the time from the kill until the suite has begun again.
func killOnLibvirt(t testing.TB) time.Duration {
	l := newLab(t, shared(t), settings{top: emulatedLibvirt}, onCluster("libvirt"))
	apply, first, second := l.inSuite()
	if running := l.guests(); len(running) != 1 {
		t.Fatalf("the guests are %q", running)
	}
	first.Kill()
	killed := time.Now()
	// The second worker has only what the database holds.
	must(t, os.RemoveAll(l.Path("first")))
	l.awaitLines(apply, "began", 2)
	delay := time.Since(killed)
	l.Write("go", "")
	l.passedOnce(apply)
	second.Says("resumed=true")
	if left := l.guests(); len(left) > 0 {
		t.Errorf("guests are left: %q", left)
	}
	return delay
}

func TestAnotherWorkerFinishesOnTheSameLibvirtClusterAfterKill9(t *testing.T) {
	t.Parallel()
	t.Logf("the suite began again %s after the kill", killOnLibvirt(t))
}

func TestAPausedWorkerWakesToFindItsJobTakenAndTouchesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared(t), settings{fleet: shortLease}, onCluster("local"))
	apply, first, _ := l.inSuite()
	must(t, first.Process.Signal(syscall.SIGSTOP))
	l.awaitLines(apply, "began", 2)
	must(t, first.Process.Signal(syscall.SIGCONT))
	first.Await("job left to another worker")
	l.holds("torn-down", "")
	l.Write("go", "")
	l.passedOnce(apply)
}

func TestAPausedWorkerDoesNotEndItsSuccessorsStepOnANode(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared(t), settings{top: emulatedLibvirt}, `
job "upgrade" {
  cluster {
    provider = "libvirt"
    nodes "node" {}
  }
  suite "on-the-node" {
    on  = "node"
    run = "echo >>turns; echo turn $(wc -l <turns); until test -e go; do sleep 0.2; done; echo $$ >>ended"
  }
  collect "ended" {
    on  = "node"
    run = "wc -l <ended >$SHARED_DIR/ended"
  }
  suite "release" { run = "until test -e LAB/go; do sleep 0.1; done; orchestrator ssh $RUN_ID upgrade node-0 touch go" }
  teardown "it" { run = "cat $SHARED_DIR/ended >>LAB/torn-down" }
}`)
	server, first := l.serve("server"), l.worker("first")
	apply := l.apply()
	apply.Await("suite on-the-node")
	awaitTurn := func(turn string) {
		server.Until(turn, func() bool {
			_, logs := server.Call(http.MethodGet, "/api/v1/runs/"+server.Runs("")[0].ID+"/logs", "")
			return strings.Contains(logs, turn) || apply.Exited()
		})
	}
	awaitTurn("turn 1")
	l.worker("second")
	must(t, first.Process.Signal(syscall.SIGSTOP))
	awaitTurn("turn 2")
	must(t, first.Process.Signal(syscall.SIGCONT))
	first.Await("job left to another worker")
	l.Write("go", "")
	apply.Exits(0)
	l.holds("torn-down", "1\n")
	if left := l.guests(); len(left) > 0 || l.verdicts() != 1 {
		t.Errorf("the job has %d verdicts, and left the guests %q", l.verdicts(), left)
	}
}

func TestAStepThatCannotBeRepeatedIsErroredAndItsClusterTornDown(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared(t), settings{fleet: shortLease}, `
job "upgrade" {
  cluster {
    attempts = 1
    nodes "node" {}
  }
  install "it" { run = "echo half-made >$SHARED_DIR/metadata; echo >>LAB/began; sleep 1000" }
  teardown "it" { run = "cat $SHARED_DIR/metadata >>LAB/torn-down" }
}`)
	apply, first, _ := l.inSuite()
	harness.Eventually(t, "SHARED_DIR to be saved", func() bool {
		return query[bool](l, "SELECT EXISTS (SELECT 1 FROM fleet_files WHERE path LIKE '%metadata' AND size > 0)")
	})
	first.Kill()
	apply.Exits(3)
	l.holds("began", "\n")
	l.holds("torn-down", "half-made\n")
	l.holdsNothing()
}

func TestAJobBoundToAHostWaitsForIt(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared(t), settings{fleet: shortLease}, onCluster("local"))
	apply, first, elsewhere := l.inSuite("--host", "elsewhere")
	first.Kill()
	apply.Await("the only host that can reach its cluster")
	l.worker("first")
	l.awaitLines(apply, "began", 2)
	l.Write("go", "")
	l.passedOnce(apply)
	if strings.Contains(elsewhere.Stderr(), "job taken") {
		t.Errorf("a worker of another host took the job:\n%s", elsewhere.Stderr())
	}
}

func TestAJobWhoseHostStaysAwayErrorsAndIsCleanedUpWhenItIsBack(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared(t), settings{fleet: shortLease + "\nworker_timeout = \"3s\""}, onCluster("local"))
	apply, first, _ := l.inSuite("--host", "elsewhere")
	first.Kill()
	apply.Exits(3)
	apply.Says("worker_timeout")
	if claims := query[int](l, "SELECT count(*) FROM claims"); claims != 1 {
		t.Errorf("%d clusters hold capacity while one stands", claims)
	}
	l.worker("first")
	harness.Eventually(t, "the teardown", func() bool { return strings.Contains(l.Read("torn-down"), "made-by-the-installer") })
	harness.Eventually(t, "the capacity", func() bool { return query[int](l, "SELECT count(*) FROM claims") == 0 })
	l.holds("began", "suite\n")
}

func TestSIGTERMLetsAWorkersJobEndAndTakesNoOther(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared(t), settings{}, onCluster("local")+"\njob \"next\" {\nneeds = [\"upgrade\"]\nsuite \"it\" { run = \"true\" }\n}")
	apply, first, second := l.inSuite()
	must(t, first.Process.Signal(syscall.SIGTERM))
	first.Await("msg=draining")
	l.Write("go", "")
	first.Exits(0)
	apply.Exits(0)
	second.Says("job=next")
	l.holds("began", "suite\n")
	l.holdsNothing()
}

func TestAJobThatOutlastsTheDrainIsHandedOver(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared(t), settings{top: `drain = "1s"`}, onCluster("local"))
	apply, first, _ := l.inSuite()
	must(t, first.Process.Signal(syscall.SIGTERM))
	first.Exits(0)
	l.awaitLines(apply, "began", 2)
	l.Write("go", "")
	l.passedOnce(apply)
}

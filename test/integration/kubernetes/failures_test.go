//go:build integration && linux

package kubernetes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"orchestrator/internal/result"
)

// The tests here are the failures of real CI that the orchestrator exists to prevent,
// each beside a healthy twin.

// openshiftReady has budgets that a busy test machine cannot use up.
const openshiftReady = `use "cluster" {
  source = "std/openshift-ready"
  vars   = { stable_for = "%s", api_budget = "1m" }
}
`

func TestLoadBalancerSuiteIsSkippedWithItsReason(t *testing.T) {
	resetCluster(t)
	blocks := installed + fmt.Sprintf(openshiftReady, "0s") + `
suite "balancer" {
  requires = ["load_balancer"]
  run      = "oc create service loadbalancer probe --tcp=80 && oc delete service probe && touch \"$WORK/ran\""
}`
	const reason = "provider local has no load_balancer"
	run := apply(t, blocks).exits(0)
	start(t, run.dir, "plan", "pipeline.hcl").exits(0, reason)
	skipped := slices.ContainsFunc(run.job().Steps, func(s result.Step) bool {
		return s.Name == "balancer" && s.Status == result.Skipped && s.Reason == reason
	})
	if !skipped || run.exists("ran") {
		t.Errorf("steps: %+v", run.job().Steps)
	}

	pipeline := strings.Replace(run.read("pipeline.hcl"), `cluster { provider = "local" }`,
		"cluster {\nprovider = \"local\"\ncapabilities = { load_balancer = true }\n}", 1)
	if twin := applyText(t, pipeline).exits(0); !twin.exists("ran") {
		t.Error("the suite did not run on a cluster that has a load balancer")
	}
}

func TestAddOnThatIsLateHoldsBackTheSuites(t *testing.T) {
	const importer = "/apis/addons.example.com/v1/importers/main"
	pipeline := func(timeout string) string {
		return installed + `
upgrade "bundle" { run = "true" }
use "importer" {
  source = "std/operator-upgraded"
  vars   = { resource = "importers.addons.example.com", version = "2.0", stable_for = "200ms", timeout = "` + timeout + `" }
}
suite "imports" { run = "touch \"$WORK/ran\"" }`
	}
	must(t, create(importer, "addons.example.com/v1", "Importer", `{"operatorVersion": "2.0", "targetVersion": "2.0", "observedVersion": "1.0"}`))

	never := apply(t, pipeline("5s")).exits(1)
	wantPhrases(t, never.job().Failure.Message, "importer.version main: observedVersion is 1.0, and the target is 2.0")

	late := apply(t, pipeline("3m"))
	late.awaitProgress("waiting for importer.version main: observedVersion is 1.0")
	time.Sleep(time.Second)
	if never.exists("ran") || late.exists("ran") {
		t.Fatal("a suite ran before the add-on had the new version")
	}
	must(t, setStatus(importer, `{"observedVersion": "2.0"}`))
	if !late.exits(0).exists("ran") || !apply(t, pipeline("3m")).exits(0).exists("ran") {
		t.Error("the suite did not run")
	}
}

func TestOperatorThatProgressesAfterTheInstallRestartsTheWindow(t *testing.T) {
	resetCluster(t)
	const window = 4 * time.Second
	blocks := installed + fmt.Sprintf(openshiftReady, window) + `suite "e2e" { run = "true" }`
	run := apply(t, blocks)
	run.awaitProgress("all checks hold")
	must(t, setStatus(operators+"/kube-apiserver", "{"+conditions("Available=True", "Degraded=False", "Progressing=True NodeInstaller 1 node is at revision 7")+"}"))
	run.awaitProgress("cluster.operators kube-apiserver: Progressing=True NodeInstaller: 1 node is at revision 7")
	calm := time.Now()
	must(t, setStatus(operators+"/kube-apiserver", settled))
	job := run.exits(0, "window restarted after").job()
	suite := job.Steps[slices.IndexFunc(job.Steps, func(s result.Step) bool { return s.Name == "e2e" })]
	if waited := suite.Started.Sub(calm); waited < window {
		t.Errorf("the suite began %s after the operator settled", waited)
	}

	if twin := apply(t, blocks).exits(0); strings.Contains(twin.stderr.String(), "window restarted") {
		t.Error("the window restarted on a quiet cluster")
	}
}

func TestEveryBlipIsCaught(t *testing.T) {
	resetCluster(t)
	watch := start(t, t.TempDir(), "watch", "std/openshift-ready", "--var", "api_budget=1m", "--json")
	watch.awaitProgress("watching")
	for range 100 {
		blip(t, "dns")
	}
	monitor := watch.verdicts(1)["operators"]
	caught := slices.DeleteFunc(monitor.Spans, func(s result.Span) bool { return s.Object != "dns" || s.Condition != "Available=False" })
	if len(caught) != 100 {
		t.Errorf("caught %d of 100", len(caught))
	}
	wantPhrases(t, monitor.Reason, "operators dns Available=False", "changed with no reason or message")
}

func TestAllowMakesABlipAFlakeUntilItExpires(t *testing.T) {
	resetCluster(t)
	for name, test := range map[string]struct {
		expires      string
		blips        bool
		code, flakes int
		says         string
	}{
		"healthy": {expires: "2999-01-01"},
		"allowed": {expires: "2999-01-01", blips: true, flakes: 1},
		"expired": {expires: "2020-01-01", blips: true, code: 1, says: `allow "dns-blips" expired on 2020-01-01`},
	} {
		t.Run(name, func(t *testing.T) {
			run := apply(t, installed+`
use "cluster" {
  source = "std/openshift-ready"
  vars = {
    stable_for = "0s"
    api_budget = "1m"
    allow      = { dns-blips = { match = "dns Available=False", link = "https://example.com/bugs/1", expires = "`+test.expires+`", when = ["during"] } }
  }
}
upgrade "release" { run = "`+held+`" }`)
			run.awaitFile("holding")
			if test.blips {
				blip(t, "dns")
			}
			run.release()
			monitor := run.exits(test.code).job().Monitors[0]
			if monitor.Name != "cluster.operators" || monitor.Flakes != test.flakes {
				t.Errorf("%+v", monitor)
			}
			wantPhrases(t, monitor.Reason, test.says)
		})
	}
}

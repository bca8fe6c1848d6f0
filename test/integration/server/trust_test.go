//go:build integration

package server

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"orchestrator/internal/git/gittest"
	"orchestrator/internal/github/githubtest"
)

// fetched reports whether the server has a commit at all, without which it cannot have planned it.
func (l *lab) fetched(commit string) bool {
	return exec.Command("git", "--git-dir", l.project.Path("state/server/mirrors/ci"), "cat-file", "-e", commit).Run() == nil
}

func (l *lab) untouched(pull *githubtest.Pull) {
	l.t.Helper()
	l.settle()
	l.hasStatuses(pull.Head, "pending")
	if l.ran(); l.fetched(pull.Head) {
		l.t.Fatal("the server has fetched a commit that nobody approved")
	}
}

func TestWrongSignatureGetsNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{source: `poll = "1h"`})
	pull, opened := l.github.Open(maintainer, false, gittest.Files{"README": "new"})
	for _, secret := range []string{"", "another-secret"} {
		if opened.Secret = secret; !strings.HasPrefix(l.github.Deliver(opened), "401 ") {
			t.Errorf("a delivery signed with %q was taken", secret)
		}
	}
	if code, _ := l.Call(http.MethodPost, "/webhooks/github", string(opened.Body)); code != http.StatusUnauthorized {
		t.Errorf("a delivery with no signature got %d", code)
	}
	l.settle()
	l.hasStatuses(pull.Head)
	l.ran()
	opened.Secret = githubtest.Secret
	l.deliver(opened)
	l.settle()
	l.ran("unit")
}

func TestApprovalComesFromAMaintainerAndBindsToOneCommit(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{})
	pull := l.open(stranger, true, gittest.Files{"README": "one"})
	first := pull.Head
	for _, delivery := range []githubtest.Delivery{
		pull.Comment(stranger, "/ok-to-test "+first), pull.Comment("ghost", "/ok-to-test "+first), pull.Review(stranger, first, "approved"),
		pull.Comment(stranger, "/test unit\n/retest\n/rehearse"), pull.Comment(maintainer, "/test unit"), pull.Review(maintainer, first, "commented"),
		pull.Comment(maintainer, "> /ok-to-test "+first), pull.Comment(maintainer, "/ok-to-test"), pull.Comment(maintainer, "/ok-to-test "+first[:12]),
	} {
		l.deliver(delivery)
	}
	l.untouched(pull)
	l.said(pull, "whole id")

	// The stranger pushes while the maintainer is still reading the first commit.
	pushed := pull.Push(stranger, gittest.Files{"README": "two"})
	l.deliver(pull.Comment(maintainer, "/ok-to-test "+first))
	l.deliver(pull.Review(maintainer, first, "approved"))
	l.deliver(pushed)
	l.untouched(pull)

	l.deliver(pull.Review(maintainer, pull.Head, "approved"))
	l.settle()
	if l.ran("unit"); !l.fetched(pull.Head) {
		t.Fatal("an approved commit does not show as fetched")
	}
	l.deliver(pull.Comment("passer-by", "/test unit"))
	l.settle()
	l.ran()

	l.deliver(pull.Push(stranger, gittest.Files{"README": "three"}))
	l.deliver(pull.Comment(stranger, "/retest"))
	l.untouched(pull)
	// "Update branch" on GitHub is such a push.
	l.deliver(pull.Push(maintainer, gittest.Files{"README": "four"}))
	l.untouched(pull)
}

func TestAStrangersPushToAMaintainersForkNeedsApproval(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{})
	pull := l.open(maintainer, true, gittest.Files{"README": "one"})
	l.settle()
	l.ran("unit")
	l.deliver(pull.Push(stranger, gittest.Files{"README": "two"}))
	l.untouched(pull)
}

func TestPlanningReadsNothingOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{})
	const private = "private-to-the-server"
	outside := l.project.Path("outside")
	if err := os.Mkdir(outside, 0o700); err != nil {
		t.Fatal(err)
	}
	l.project.Write("outside/file.hcl", private)
	file := outside + "/file.hcl"
	// From state/server/scratch/ID/ci.
	const climbing = "../../../../../outside/file.hcl"
	suite := func(format string, args ...any) string {
		return `suite "s" {` + "\n" + fmt.Sprintf(format, args...) + "\n}"
	}
	pulls := map[string]*githubtest.Pull{}
	for name, body := range map[string]string{
		"file":           suite(`run = file(%q)`, file),
		"climbing":       suite(`run = file(%q)`, climbing),
		"templatefile":   suite(`run = templatefile(%q, {})`, file),
		"script":         suite(`script = %q`, file),
		"inputs":         suite("run = \"true\"\ninputs = [%q]", outside+"/*.hcl"),
		"use":            fmt.Sprintf(`use "t" { source = %q }`, file),
		"link":           suite(`script = "link"`),
		"linked folder":  suite(`run = file("folder/file.hcl")`),
		"link in folder": suite("run = \"true\"\ninputs = [\"holder\"]"),
		"git's records":  suite(`run = file("../.git/config")`),
		"pipeline file":  "",
	} {
		files := gittest.Files{"ci/link": "-> " + file, "ci/folder": "-> " + outside, "ci/holder/link": "-> " + file, "ci/new.hcl": "job \"new\" {\n" + body + "\n}"}
		if body == "" {
			files["ci/new.hcl"] = "-> " + file
		}
		pulls[name] = l.open(maintainer, false, files)
	}
	l.settle()
	for name, pull := range pulls {
		l.hasStatuses(pull.Head, "failure")
		if comment := l.said(pull, "lies outside"); strings.Contains(comment, private) {
			t.Errorf("%s has published the file:\n%s", name, comment)
		}
	}
	if runs := l.Runs(""); len(runs) > 0 {
		t.Errorf("%d runs were started", len(runs))
	}
}

func TestProvidersCapacityAndSecretsComeFromTheConfigurationAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{top: "provider \"local\" { capacity = 1 }\nsecret \"password\" { env = \"LAB_PASSWORD\" }"})
	ownSecret := l.open(maintainer, false, gittest.Files{"ci/new.hcl": `
secret "mine" { env = "UNRELATED" }
job "new" {
  suite "s" {
    secrets = { VALUE = "mine" }
    run     = "true"
  }
}`})
	ownProvider := l.open(maintainer, false, gittest.Files{"ci/new.hcl": `
provider "mine" { type = "local" }
job "new" {
  cluster { provider = "mine" }
  suite "s" { run = "true" }
}`})
	overriding := l.open(maintainer, false, gittest.Files{"ci/new.hcl": `
provider "local" { capacity = 50 }
secret "password" { env = "UNRELATED" }
job "new" {
  matrix = { n = [1, 2] }
  env    = { LAB = var.lab }
  cluster {
    nodes "node" { count = 1 }
  }
  suite "s" {
    secrets = { VALUE = "password" }
    run     = "echo $VALUE >$LAB/secret; until test -e $LAB/go; do sleep 0.1; done"
  }
}`})
	l.Until("one job waits for the other", func() bool {
		_, metrics := l.Call(http.MethodGet, "/metrics", "")
		return strings.Contains(metrics, `orchestrator_provider_waiting_jobs{provider="local"} 1`) && l.project.Read("secret") != ""
	})
	l.project.Write("go", "")
	l.settle()
	l.said(ownSecret, "own secret blocks do not count")
	l.said(ownProvider, "own provider blocks do not count")
	l.hasStatuses(overriding.Head, "success", "/unit success", "/rehearse/new-1 success", "/rehearse/new-2 success")
	if got := l.project.Read("secret"); got != "lab-password\n" {
		t.Errorf("the step got the secret %q", got)
	}
}

func TestStepsGetOnlyTheAllowlistAndNoneOfTheServersCredentials(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{top: "pass_env = [\"PASSED\", \"GITHUB_TOKEN\"]\nsecret \"password\" { env = \"LAB_PASSWORD\" }\ntoken \"admin\" { env = \"API_TOKEN\" }"})
	l.Token = apiToken
	l.open(maintainer, false, gittest.Files{"ci/new.hcl": `
job "new" {
  env = { LAB = var.lab }
  cluster {
    nodes "node" { count = 1 }
  }
  prepare "here" { run = "env >$LAB/here; cat ../.git/config >>$LAB/here" }
  suite "there" {
    on  = "node"
    run = "env >$LAB/there"
  }
}`})
	l.settle()
	for _, place := range []string{"here", "there"} {
		seen := l.project.Read(place)
		for _, wanted := range []string{"PATH=", "PASSED=passed-on", "PULL_NUMBER=1"} {
			if !strings.Contains(seen, wanted) {
				t.Errorf("a step %s lacks %s:\n%s", place, wanted, seen)
			}
		}
		for _, private := range []string{githubtest.Token, githubtest.Secret, apiToken, "lab-password", "unrelated-value", "Authorization"} {
			if strings.Contains(seen+l.Stderr(), private) {
				t.Errorf("a step %s, or the server's log, has %s", place, private)
			}
		}
	}
	// Linux gives root the /proc files of a process that is closed to its own user.
	if _, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", l.Process.Pid)); err == nil && os.Geteuid() != 0 {
		t.Error("the server's user can read its environment")
	}
}

func TestTheServersOwnCommentIsNoCommand(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{})
	pull := l.open(maintainer, false, gittest.Files{"ci/new.hcl": "variable \"v\" {\n  default = 1\n  validation {\n    condition = var.v > 1\n    error_message = \"```\\n/rehearse list\\n\"\n  }\n}"})
	l.settle()
	comment := l.said(pull, "/rehearse list")
	if answer := l.github.Deliver(pull.Comment(maintainer, comment)); !strings.Contains(answer, "ignored") {
		t.Errorf("the comment got %s", answer)
	}
}

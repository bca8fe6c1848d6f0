//go:build integration

package server

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"orchestrator/internal/git/gittest"
	"orchestrator/internal/github/githubtest"
	"orchestrator/internal/store"
	"orchestrator/test/harness"
)

const (
	maintainer = githubtest.Maintainer
	stranger   = "stranger"
	// overall is the status of a whole commit, and starts the name of each job's.
	overall  = "orchestrator/ci"
	byToken  = `token_env = "GITHUB_TOKEN"`
	apiToken = "the-api-token-of-the-lab"
)

// Each script adds its job's name to the file $LAB/ran, which tells what really ran.
const pipeline = `
variable "lab" {}
job "unit" {
  env = { LAB = var.lab }
  pull_request {}
  suite "unit" { script = "unit.sh" }
}
job "docs" {
  pull_request { paths = ["docs/**"] }
  suite "spelling" { run = "true" }
}
job "nightly" {
  env = { LAB = var.lab }
  suite "upgrade" { script = "upgrade.sh" }
}
`

func script(then string) string { return "echo $JOB_NAME >>$LAB/ran\n" + then + "\n" }

// lab is a server that follows a repository on the stand-in.
type lab struct {
	*harness.Server
	t       testing.TB
	project *harness.Project
	github  *githubtest.GitHub
}

// settings are put into the configuration's top level, its source and its github block.
type settings struct {
	top, source, github string
}

func newLab(t testing.TB, with settings) *lab {
	t.Helper()
	l := &lab{t: t, github: githubtest.New(t, gittest.Files{"ci/pipeline.hcl": pipeline, "ci/unit.sh": script(""), "ci/upgrade.sh": script("")})}
	l.project = harness.NewProject(t, "", "GITHUB_TOKEN="+githubtest.Token, "WEBHOOK_SECRET="+githubtest.Secret, "LAB_PASSWORD=lab-password", "UNRELATED=unrelated-value",
		"API_TOKEN="+apiToken, "PASSED=passed-on")
	if with.github == "" {
		with.github = byToken
	} else {
		l.project.Write("app.pem", l.github.InstallApp())
	}
	l.project.Write("server.hcl", fmt.Sprintf(`
%s
github {
  api = %q
  webhook_secret_env = "WEBHOOK_SECRET"
  %s
}
source "ci" {
  git = %q
  github = %q
  path = "ci"
  vars = { lab = %q }
  %s
}`, with.top, l.github.API, with.github, l.github.CloneURL, githubtest.Repository, l.project.Dir, with.source))
	l.start()
	return l
}

func (l *lab) start() {
	l.t.Helper()
	l.Server = l.project.Serve("server.hcl")
	l.github.SetHook(l.URL + "/webhooks/github")
	l.Await("msg=planned")
}

func (l *lab) deliver(delivery githubtest.Delivery) {
	l.t.Helper()
	if answer := l.github.Deliver(delivery); !strings.HasPrefix(answer, "202 ") {
		l.t.Fatalf("the webhook got %q", answer)
	}
}

func (l *lab) open(author string, fork bool, files gittest.Files) *githubtest.Pull {
	l.t.Helper()
	pull, delivery := l.github.Open(author, fork, files)
	l.deliver(delivery)
	return pull
}

// settle waits until the server has nothing left to do, so that what has not happened never will.
func (l *lab) settle() {
	l.t.Helper()
	l.Until("all tasks are done", func() bool { return len(harness.Get[struct{ Tasks []store.Backlog }](l.Server, "status").Tasks) == 0 })
}

func (l *lab) awaitStatus(commit, name, state string) githubtest.Status {
	l.t.Helper()
	l.Until(name+" is "+state, func() bool { return l.github.Statuses(commit)[name].State == state })
	return l.github.Statuses(commit)[name]
}

// hasStatuses demands exactly these, each as "NAME STATE" with overall left out of the name.
func (l *lab) hasStatuses(commit string, want ...string) {
	l.t.Helper()
	var got []string
	for name, status := range l.github.Statuses(commit) {
		got = append(got, strings.TrimSpace(strings.TrimPrefix(name, overall)+" "+status.State))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		l.t.Fatalf("the statuses are %q, want %q\n%v\n%s", got, want, l.github.Statuses(commit), l.github.Said(1))
	}
}

// said demands one comment, with all these words in it.
func (l *lab) said(pull *githubtest.Pull, words ...string) string {
	l.t.Helper()
	comments := l.github.Said(pull.Number)
	if len(comments) != 1 {
		l.t.Fatalf("the server wrote %d comments: %q", len(comments), comments)
	}
	for _, word := range words {
		if !strings.Contains(comments[0], word) {
			l.t.Fatalf("the comment lacks %q:\n%s", word, comments[0])
		}
	}
	return comments[0]
}

// ran demands that exactly these jobs have run since it was last called.
func (l *lab) ran(want ...string) {
	l.t.Helper()
	got := slices.Sorted(slices.Values(strings.Fields(l.project.Read("ran"))))
	if os.Remove(l.project.Path("ran")); !slices.Equal(got, want) {
		l.t.Fatalf("%q ran, want %q", got, want)
	}
}

func (l *lab) awaitRunning(count int) {
	l.t.Helper()
	l.Until("the jobs are running", func() bool { return len(strings.Fields(l.project.Read("ran"))) == count })
}

//go:build integration

package fleet_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"orchestrator/internal/result"
	"orchestrator/test/harness"
)

const (
	token     = "the-token-of-the-lab"
	labSecret = "the-secret-of-the-lab"
)

// lab is a fleet with a database of its own. Its processes share a project, and each has a state folder in it.
type lab struct {
	*harness.Project
	services
	t        testing.TB
	database string
	server   *harness.Server
}

// settings are put into the configuration's top level, its fleet block and its temporal block.
type settings struct{ top, fleet, temporal string }

const shortLease = `lease = "4s"`

// newLab starts no process. In the pipeline, LAB is the project's folder.
func newLab(t testing.TB, on services, with settings, pipeline string) *lab {
	t.Helper()
	l := &lab{t: t, services: on, database: on.postgres.newDatabase(t)}
	l.Project = harness.NewProject(t, "", "FLEET_DATABASE="+l.database, "FLEET_KEY="+strings.Repeat("k", 32),
		"API_TOKEN="+token, "ORCHESTRATOR_TOKEN="+token, "LAB_SECRET="+labSecret)
	must(t, os.Mkdir(l.Path("ci"), 0o700))
	l.Write("ci/pipeline.hcl", strings.ReplaceAll(pipeline, "LAB", l.Dir))
	l.configure(with)
	return l
}

func (l *lab) configure(with settings) {
	l.Write("fleet.hcl", fmt.Sprintf(`
%s
pass_env = ["ORCHESTRATOR_TEST_PROJECT"]
secret "lab" { env = "LAB_SECRET" }
token "test" {
  env   = "API_TOKEN"
  apply = true
}
fleet {
  database_env = "FLEET_DATABASE"
  key_env      = "FLEET_KEY"
  %s
  temporal {
    %s
  }
}`, strings.ReplaceAll(with.top, "LAB", l.Dir), with.fleet, cmp.Or(with.temporal, fmt.Sprintf("address = %q", l.temporal.address()))))
}

func (l *lab) serve(name string, args ...string) *harness.Server {
	l.t.Helper()
	l.server = l.Serve("fleet.hcl", append(args, "--state", l.Path(name))...)
	l.server.Token = token
	return l.server
}

func (l *lab) worker(name string, args ...string) *harness.Command {
	l.t.Helper()
	worker := l.Start(append([]string{"worker", "fleet.hcl", "--name", name, "--state", l.Path(name)}, args...)...)
	l.t.Cleanup(func() {
		if l.t.Failed() {
			l.t.Logf("%s:\n%s", name, worker.Stderr())
		}
	})
	worker.Await("msg=working")
	return worker
}

func (l *lab) apply(args ...string) *harness.Command {
	l.t.Helper()
	return l.Start(append([]string{"apply", "ci", "--server", l.server.URL, "--out", "out"}, args...)...)
}

// awaitLines waits until steps have written so many lines into a file of the project.
func (l *lab) awaitLines(apply *harness.Command, name string, count int) {
	l.t.Helper()
	harness.Eventually(l.t, fmt.Sprintf("%d lines in %s", count, name), func() bool {
		written := strings.Count(l.Read(name), "\n") >= count
		if !written && apply.Exited() {
			l.t.Fatalf("the run ended before line %d of %s:\n%s%s", count, name, apply.Stderr(), apply.Stdout())
		}
		return written
	})
}

func (l *lab) holds(name, want string) {
	l.t.Helper()
	if got := l.Read(name); got != want {
		l.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (l *lab) result() (run result.Run) {
	l.t.Helper()
	must(l.t, json.Unmarshal([]byte(l.Read("out/result.json")), &run))
	return run
}

func query[T any](l *lab, statement string) (value T) {
	l.t.Helper()
	connection, err := pgx.Connect(l.t.Context(), l.database)
	must(l.t, err)
	defer connection.Close(l.t.Context())
	must(l.t, connection.QueryRow(l.t.Context(), statement).Scan(&value))
	return value
}

// holdsNothing demands that no capacity, private file or local node remains.
func (l *lab) holdsNothing() {
	l.t.Helper()
	harness.Eventually(l.t, "capacity and private files to go", func() bool {
		return query[int](l, "SELECT (SELECT count(*) FROM claims) + (SELECT count(*) FROM fleet_chunks WHERE area LIKE 'private/%')") == 0
	})
	nodes, _ := os.ReadDir(l.Path("nodes"))
	for _, owner := range nodes {
		if clusters, _ := os.ReadDir(l.Path("nodes/" + owner.Name())); len(clusters) > 0 {
			l.t.Errorf("clusters are left: %v", clusters)
		}
	}
}

// onCluster is a job whose suite waits for the file "go". Its steps say on their node that they ran, and tell the project.
func onCluster(provider string) string {
	return `
job "upgrade" {
  cluster {
    provider = "` + provider + `"
    nodes "node" { count = 1 }
  }
  install "it" {
    on  = "node"
    run = "echo install >>ran; echo made-by-the-installer >$SHARED_DIR/metadata"
  }
  suite "on-the-node" {
    on  = "node"
    run = "grep -c install ran >$SHARED_DIR/installs"
  }
  suite "long" {
    needs = ["on-the-node"]
    run   = "echo suite >>LAB/began; echo now waiting; until test -e LAB/go; do sleep 0.1; done; echo suite >>LAB/ended"
  }
  collect "node" {
    on  = "node"
    run = "cp ran $SHARED_DIR/"
  }
  teardown "it" { run = "cat $SHARED_DIR/metadata $SHARED_DIR/ran >>LAB/torn-down" }
}`
}

const installedOnce = "made-by-the-installer\ninstall\n"

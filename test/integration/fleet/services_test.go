//go:build integration

// Package fleet_test runs servers and workers on real PostgreSQL and Temporal. Start it with run.sh,
// whose namespaces end every process with the tests.
package fleet_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"orchestrator/test/harness"
)

const (
	repository = "../../.."
	password   = "the-password-of-the-database"
)

func TestMain(m *testing.M) {
	if _, err := os.Stat("/run/lab"); err != nil {
		fmt.Fprintln(os.Stderr, "start these tests with test/integration/fleet/run.sh")
		os.Exit(1)
	}
	m.Run()
}

// lastPort is below the ports that the kernel hands out, and the namespace has no other user.
var lastPort atomic.Int32

func newPort() string { return fmt.Sprint(20000 + lastPort.Add(1)) }

// service is a server that can be stopped, and started again with its data.
type service struct {
	script, dir, port string
	args              []string
	answers           func() bool
	process           *exec.Cmd
}

func newService(t testing.TB, script string, args ...string) *service {
	// Not t.TempDir, which PostgreSQL's user cannot reach. This one goes with the namespace.
	dir, err := os.MkdirTemp("/var/lib", script)
	must(t, err)
	return &service{script: script, dir: dir, port: newPort(), args: args}
}

func (s *service) address() string { return net.JoinHostPort("127.0.0.1", s.port) }

func (s *service) start(t testing.TB) *service {
	t.Helper()
	log, err := os.OpenFile(s.dir+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()
	s.process = exec.Command(filepath.Join(repository, "scripts", s.script), append([]string{s.dir, s.port}, s.args...)...)
	s.process.Env, s.process.Stdout, s.process.Stderr = append(os.Environ(), "PGPASSWORD="+password), log, log
	must(t, s.process.Start())
	harness.Eventually(t, s.script+" to answer", func() bool {
		if stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.process.Process.Pid)); strings.Contains(string(stat), ") Z ") {
			said, _ := os.ReadFile(log.Name())
			t.Fatalf("%s ended:\n%s", s.script, said)
		}
		connection, err := net.Dial("tcp", s.address())
		return err == nil && connection.Close() == nil && s.answers()
	})
	return s
}

func (s *service) stop(signal syscall.Signal) {
	_ = s.process.Process.Signal(signal) // it may have been stopped already
	_ = s.process.Wait()
}

func (s *service) url(database string) string {
	return fmt.Sprintf("postgres://orchestrator:%s@%s/%s", password, s.address(), database)
}

func startPostgres(t testing.TB, args ...string) *service {
	s := newService(t, "postgres", append(args, "-c", "max_connections=300")...)
	s.answers = func() bool {
		connection, err := pgx.Connect(t.Context(), s.url("postgres"))
		return err == nil && connection.Close(t.Context()) == nil
	}
	return s.start(t)
}

func startTemporal(t testing.TB) *service {
	s := newService(t, "temporal")
	s.answers = func() bool {
		return exec.Command("temporal", "workflow", "count", "--address", s.address()).Run() == nil
	}
	return s.start(t)
}

// services is what a fleet stands on. Tests that stop neither share one of each.
type services struct{ postgres, temporal *service }

var (
	starting sync.Once
	common   services
)

func shared(t testing.TB) services {
	t.Helper()
	starting.Do(func() { common = services{startPostgres(t), startTemporal(t)} })
	if common.temporal == nil {
		t.Fatal("the services did not start for an earlier test")
	}
	return common
}

func (s *service) newDatabase(t testing.TB) string {
	t.Helper()
	name := "fleet_" + strings.ToLower(rand.Text())
	connection, err := pgx.Connect(t.Context(), s.url("postgres"))
	must(t, err)
	defer connection.Close(t.Context())
	_, err = connection.Exec(t.Context(), "CREATE DATABASE "+name)
	must(t, err)
	return s.url(name)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

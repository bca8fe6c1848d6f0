package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"orchestrator/providers"
)

// roleVariable makes the test binary a plugin, or a plugin's host.
const roleVariable = "PLUGINHOST_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "plugin":
		providers.Serve(new(puppet))
	case "plain":
		providers.Serve(struct{ providers.Provider }{new(puppet)})
	case "host":
		actAsHost()
	}
	os.Exit(m.Run())
}

func environment(role string) map[string]string {
	return map[string]string{roleVariable: role, "GORACE": "atexit_sleep_ms=0"}
}

func start(t testing.TB, role string) *Plugin {
	t.Helper()
	p := NewPlugin(os.Args[0], environment(role))
	t.Cleanup(p.Close)
	return p
}

// actAsHost starts a plugin and then a step, prints their ids, and waits in a call that never returns.
func actAsHost() {
	p := NewPlugin(os.Args[0], environment("plugin"))
	self, _ := p.Get(context.Background(), order("pid"))
	step := exec.Command("sleep", "600")
	_ = step.Start()
	_, _ = p.Create(context.Background(), providers.Request{Ref: order("deaf")}, func(string) { fmt.Println(self.Domain, step.Process.Pid) })
	os.Exit(1)
}

// order returns a ref whose cluster id tells the puppet what to do.
func order(what string) providers.Ref {
	return providers.Ref{Stamp: providers.Stamp{Owner: "test", Cluster: what}}
}

func pidOf(t *testing.T, p providers.Provider) int {
	t.Helper()
	self, err := p.Get(t.Context(), order("pid"))
	if err != nil {
		t.Fatal(err)
	}
	pid, _ := strconv.Atoi(self.Domain)
	return pid
}

type puppet struct {
	providers.Provider
	creating atomic.Int32
}

func (*puppet) Get(_ context.Context, ref providers.Ref) (providers.Cluster, error) {
	switch what := ref.Stamp.Cluster; what {
	case "pid":
		return providers.Cluster{Domain: strconv.Itoa(os.Getpid()), CIDR: os.Getenv("PUPPET_SETTING")}, nil
	case "panic":
		panic("out of string")
	case "goroutine-panic":
		go panic("a goroutine's panic")
		select {}
	case "exit":
		fmt.Fprint(os.Stderr, strings.Repeat("chatter\n", 20000))
		fmt.Println("last words")
		os.Exit(7)
	case "daemon":
		daemon := exec.Command("sleep", "600")
		daemon.Stdout, daemon.Stderr = os.Stdout, os.Stderr
		err := daemon.Start()
		return providers.Cluster{Domain: strconv.Itoa(daemon.Process.Pid)}, err
	case "plain":
		return providers.Cluster{}, errors.New("no class")
	}
	return providers.Cluster{}, fmt.Errorf("wrapped: %w", &providers.Error{Class: providers.Class(ref.Stamp.Cluster), Attribute: "options.uri", Err: errors.New("café")})
}

func (p *puppet) Create(ctx context.Context, request providers.Request, progress func(string)) (providers.Cluster, error) {
	p.creating.Add(1)
	defer p.creating.Add(-1)
	progress("one")
	switch request.Stamp.Cluster {
	case "deaf":
		select {}
	case "slow-to-stop":
		<-ctx.Done()
		time.Sleep(100 * time.Millisecond)
		return providers.Cluster{}, ctx.Err()
	}
	progress("two")
	return providers.Cluster{Domain: string(request.Groups[0].UserData)}, nil
}

func (p *puppet) Destroy(context.Context, providers.Ref) error {
	if p.creating.Load() > 0 {
		return errors.New("a Create is still at work")
	}
	return nil
}

var consoleText = strings.Repeat("\x00\xffboot\r\n", 1<<17)

func (*puppet) Console(_ context.Context, _ providers.Ref, node string, to io.Writer) error {
	if _, err := io.WriteString(to, consoleText); err != nil || node == "whole" {
		return err
	}
	return providers.Errorf(providers.NotFound, "the rest is gone")
}

func (*puppet) Dial(ctx context.Context, _ providers.Ref, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func alive(pid int) bool {
	stat, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat"))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func waitForExit(t *testing.T, pid int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); alive(pid); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			t.Fatalf("process %d still runs", pid)
		}
	}
}

func wantError(t *testing.T, err error, class providers.Class, parts ...string) {
	t.Helper()
	if providers.ClassOf(err) != class {
		t.Fatalf("got class %q, want %q: %v", providers.ClassOf(err), class, err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

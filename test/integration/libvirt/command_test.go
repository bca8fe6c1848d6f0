//go:build integration

package libvirt_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"orchestrator/internal/clitest"
)

// project is a folder with a pipeline, and a store of its own.
type project struct {
	dir string
	env []string
}

// newProject writes pipeline.hcl: the lab's provider block, and then the jobs.
func newProject(t testing.TB, l *lab, jobs string) *project {
	t.Helper()
	p := &project{dir: t.TempDir()}
	p.env = append(os.Environ(), clitest.Isolated(p.dir)...)
	p.write(t, "pipeline.hcl", l.providerBlock()+jobs)
	return p
}

func (p *project) write(t testing.TB, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o755))
}

// command returns `orchestrator ARGS`, not yet started, in the project's folder.
func (p *project) command(args ...string) *exec.Cmd {
	command := exec.Command("orchestrator", args...)
	command.Dir, command.Env = p.dir, p.env
	return command
}

// run runs `orchestrator ARGS`, demands an exit code, and returns all that it printed.
func (p *project) run(t testing.TB, code int, args ...string) string {
	t.Helper()
	return exits(t, code, p.command(args...))
}

func exits(t testing.TB, code int, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		t.Fatalf("%s must exit %d: %v\n%s", command, code, err, output)
	}
	t.Logf("%s\n%s", command, output)
	return string(output)
}

// shell runs shell text that must succeed, with arguments as $1 and on, and returns its output.
func shell(t testing.TB, text string, args ...string) string {
	t.Helper()
	var complaint bytes.Buffer
	command := exec.Command("sh", append([]string{"-c", text, "sh"}, args...)...)
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", text, args, err, output, &complaint)
	}
	return strings.TrimSpace(string(output))
}

// background starts a server that lives until the last test has ended. It logs to /run/lab/log.
func background(t testing.TB, command *exec.Cmd) {
	t.Helper()
	log, err := os.OpenFile("/run/lab/log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(t, err)
	defer log.Close()
	command.Env = append(command.Environ(), "EMULATORS="+emulators)
	command.Stdout, command.Stderr = log, log
	must(t, command.Start())
	go func() { _ = command.Wait() }()
}

// eventually repeats an attempt until it succeeds.
func eventually(t testing.TB, what string, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile("/run/lab/log")
			t.Fatalf("waiting for %s: %v\nthe servers said:\n%s", what, err, log)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

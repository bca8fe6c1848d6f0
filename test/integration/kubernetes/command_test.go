//go:build integration && linux

package kubernetes_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"orchestrator/internal/clitest"
	"orchestrator/internal/result"
)

// transcript is output that can be read while it is written.
type transcript struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (w *transcript) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.text.Write(data)
}

func (w *transcript) String() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.text.String()
}

// invocation is one running orchestrator. Its steps find its folder in $WORK.
type invocation struct {
	t              *testing.T
	dir            string
	command        *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

func start(t *testing.T, dir string, args ...string) *invocation {
	t.Helper()
	standIns, err := filepath.Abs("testdata/bin")
	must(t, err)
	i := &invocation{t: t, dir: dir, command: exec.Command("orchestrator", args...), exited: make(chan struct{})}
	i.command.Dir, i.command.Stdout, i.command.Stderr = dir, &i.stdout, &i.stderr
	i.command.Env = append(append(os.Environ(), clitest.Isolated(dir)...),
		"WORK="+dir, "KUBECONFIG="+server.kubeconfig(), "ADMIN_KUBECONFIG="+server.kubeconfig(), "KUBECACHEDIR="+filepath.Join(server.dir, "cache"),
		"PATH="+standIns+":"+os.Getenv("PATH"))
	must(t, i.command.Start())
	go func() {
		_ = i.command.Wait()
		close(i.exited)
	}()
	t.Cleanup(func() {
		_ = i.command.Process.Signal(syscall.SIGTERM)
		<-i.exited
		if t.Failed() {
			t.Logf("orchestrator %s\n%s%s", strings.Join(args, " "), &i.stderr, &i.stdout)
		}
	})
	return i
}

// apply starts a job with these blocks on the local provider.
func apply(t *testing.T, blocks string) *invocation {
	t.Helper()
	return applyText(t, `secret "pull" { file = "pull-secret.json" }`+"\njob \"test\" {\ncluster { provider = \"local\" }\n"+blocks+"\n}\n")
}

const pullToken = "c2VydmljZTpodW50ZXIy"

func applyText(t *testing.T, pipeline string) *invocation {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "pipeline.hcl"), []byte(pipeline), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "pull-secret.json"), []byte(`{"auths": {"registry.example.com": {"auth": "`+pullToken+`"}}}`), 0o600))
	return start(t, dir, "apply", "pipeline.hcl", "--out", "out")
}

// installed is a step that hands the job the shared API server.
const installed = `install "cluster" { run = "cp \"$ADMIN_KUBECONFIG\" \"$SHARED_DIR/kubeconfig\"" }` + "\n"

// held is the start of a step that runs until release is called.
const held = `touch \"$WORK/holding\"; until [ -e \"$WORK/released\" ]; do sleep 0.05; done`

func (i *invocation) release() { must(i.t, os.WriteFile(filepath.Join(i.dir, "released"), nil, 0o600)) }

func (i *invocation) exists(name string) bool {
	_, err := os.Stat(filepath.Join(i.dir, name))
	return err == nil
}

func (i *invocation) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(i.dir, name))
	return string(content)
}

func (i *invocation) await(what string, happened func() bool) {
	i.t.Helper()
	must(i.t, retry(func() error {
		select {
		case <-i.exited:
			if !happened() {
				i.t.Fatalf("exited without %s", what)
			}
		default:
		}
		if !happened() {
			return fmt.Errorf("still no %s", what)
		}
		return nil
	}))
}

func (i *invocation) awaitFile(name string) {
	i.t.Helper()
	i.await(name, func() bool { return i.exists(name) })
}

func (i *invocation) awaitProgress(phrase string) {
	i.t.Helper()
	i.await(phrase, func() bool { return strings.Contains(i.stderr.String(), phrase) })
}

// exits demands an exit code, and phrases in the output.
func (i *invocation) exits(code int, phrases ...string) *invocation {
	i.t.Helper()
	<-i.exited
	if got := i.command.ProcessState.ExitCode(); got != code {
		i.t.Fatalf("exit code %d, want %d", got, code)
	}
	wantPhrases(i.t, i.stdout.String()+i.stderr.String(), phrases...)
	return i
}

func (i *invocation) job() result.Job {
	i.t.Helper()
	return decode[struct{ Jobs []result.Job }](i.t, i.read("out/result.json")).Jobs[0]
}

// verdicts ends a watch --json, and returns its monitors by name.
func (i *invocation) verdicts(code int) map[string]result.Monitor {
	i.t.Helper()
	must(i.t, i.command.Process.Signal(syscall.SIGTERM))
	monitors := map[string]result.Monitor{}
	for _, monitor := range decode[struct{ Monitors []result.Monitor }](i.t, i.exits(code).stdout.String()).Monitors {
		monitors[monitor.Name] = monitor
	}
	return monitors
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

//go:build integration && linux

// Package emulated_test runs builds for other architectures. The orchestrator and its plugins are emulated, and steps are not.
package emulated_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orchestrator/internal/result"
	"orchestrator/test/harness"
)

// build is the command line of one architecture's orchestrator.
type build []string

var native = build{"orchestrator"}

func (b build) start(p *harness.Project, args ...string) *harness.Command {
	return p.StartProgram(b[0], append(b[1:len(b):len(b)], args...)...)
}

func (b build) run(p *harness.Project, code int, args ...string) *harness.Command {
	command := b.start(p, args...)
	command.Exits(code)
	return command
}

func TestBuilds(t *testing.T) {
	folders, _ := filepath.Glob(filepath.Join(os.Getenv("UNPACKED"), "orchestrator-*-linux-*"))
	if len(folders) == 0 {
		t.Fatal("no archive for Linux was unpacked: run `make test-emulated`")
	}
	for _, folder := range folders {
		arch := folder[strings.LastIndex(folder, "-")+1:]
		emulator := "qemu-" + cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch], arch)
		wrapPlugins(t, emulator, folder)
		foreign := build{emulator, filepath.Join(folder, "bin", "orchestrator")}
		t.Run(arch, func(t *testing.T) {
			foreign.run(harness.NewProject(t, ""), 0, "version").Says("linux/" + arch)
			t.Run("plans alike", func(t *testing.T) { plansAlike(t, foreign) })
			t.Run("its run is read natively", func(t *testing.T) { appliesAndIsRead(t, foreign, native) })
			t.Run("reads a native run", func(t *testing.T) { appliesAndIsRead(t, native, foreign) })
			t.Run("resumes a native run", func(t *testing.T) { resumes(t, native, foreign) })
		})
	}
}

// wrapPlugins puts a script in each plugin's place, so that the kernel need not know the emulator.
func wrapPlugins(t *testing.T, emulator, folder string) {
	plugins, _ := filepath.Glob(filepath.Join(folder, "bin", "orchestrator-provider-*"))
	for _, plugin := range plugins {
		moved := filepath.Join(folder, filepath.Base(plugin))
		if err := cmp.Or(os.Rename(plugin, moved), os.WriteFile(plugin, fmt.Appendf(nil, "#!/bin/sh\nexec %s '%s'\n", emulator, moved), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
}

func pipeline(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func plansAlike(t *testing.T, foreign build) {
	p := harness.NewProject(t, pipeline(t, "plan.hcl"), "AWS_EC2_METADATA_DISABLED=true")
	p.Write("step.sh", "#!/bin/sh\ntrue\n")
	foreign.run(p, 0, "validate").Says("4 jobs")
	ours, theirs := native.run(p, 0, "plan", "--json").Stdout(), foreign.run(p, 0, "plan", "--json").Stdout()
	if ours != theirs || strings.Count(ours, `"fingerprint"`) != 4 {
		t.Errorf("the plans differ:\n%s\n%s", ours, theirs)
	}
	// Each plugin starts, and answers.
	plugins, _ := filepath.Glob(foreign[1] + "-provider-*")
	if said := foreign.run(p, 0, "doctor").Stdout(); strings.Count(said, filepath.Dir(foreign[1])+"/orchestrator-provider-") != len(plugins) {
		t.Error(said)
	}
}

const token = "correct-horse-battery"

func project(t *testing.T) *harness.Project {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	return harness.NewProject(t, pipeline(t, "apply.hcl"), "TOKEN="+token, "ORCHESTRATOR_VAR_url="+server.URL)
}

func appliesAndIsRead(t *testing.T, writer, reader build) {
	p := project(t)
	p.Write("go-on", "")
	writer.run(p, 1, "apply", ".", "--out", "out")
	checkRun(t, p, reader)
	for _, args := range [][]string{{"show", "last", "--json"}, {"runs", "--json"}, {"logs", "last"}, {"search", "on purpose", "--json"}} {
		if written, read := writer.run(p, 0, args...).Stdout(), reader.run(p, 0, args...).Stdout(); written != read || !strings.Contains(read, "fail") {
			t.Errorf("%s differs:\n%s\n%s", args, written, read)
		}
	}
	// A failure's signature is a number in the database, which both must compute alike.
	reader.run(p, 1, "apply", ".", "--out", "out", "--job", "broken").Says("seen")
}

// resumes reads a write-ahead log that was never merged into the database.
func resumes(t *testing.T, first, second build) {
	p := project(t)
	killed := first.start(p, "apply", ".", "--out", "out", "--parallel", "1")
	harness.Eventually(t, "the suite to begin", func() bool { return killed.Exited() || p.Read("waiting") != "" })
	killed.Kill()
	if p.Read("state/store.db-wal") == "" {
		t.Fatalf("there is no write-ahead log:\n%s", killed.Stderr())
	}
	resumed := second.start(p, "resume", "last")
	harness.Eventually(t, "the suite to begin again", func() bool { return resumed.Exited() || p.Read("waiting") == "yes\nyes\n" })
	p.Write("go-on", "")
	resumed.Exits(1)
	checkRun(t, p, first)
}

func checkRun(t *testing.T, p *harness.Project, reader build) {
	var run result.Run
	if err := json.Unmarshal([]byte(reader.run(p, 0, "show", "last", "--json").Stdout()), &run); err != nil || len(run.Jobs) != 2 {
		t.Fatalf("%+v: %v", run, err)
	}
	good, broken := run.Jobs[0], run.Jobs[1]
	if good.Status != result.Passed || good.Tests.Passed != 1 || len(good.Monitors) != 1 || good.Monitors[0].Status != result.Passed || broken.Status != result.Failed {
		t.Errorf("got %+v", run)
	}
	reader.run(p, 0, "logs", "last", "upgrade").Says("token: ***")
	_ = filepath.WalkDir(p.Dir, func(path string, _ fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		if strings.Contains(string(text), token) || strings.Contains(string(text), base64.StdEncoding.EncodeToString([]byte(token))) {
			t.Errorf("%s shows the secret", path)
		}
		return nil
	})
	p.LeftNothing()
}

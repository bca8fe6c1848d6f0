//go:build integration && linux

// Package install_test installs the orchestrator as docs/install.md says, and uses it away from the source.
package install_test

import (
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"orchestrator/internal/doctor"
	"orchestrator/pipelines/examples"
)

// user is a shell in a new folder, whose PATH has that folder's links/ and no orchestrator besides.
type user struct {
	*testing.T
	dir string
	env []string
}

func newUser(t *testing.T) user {
	checkout, _ := filepath.Abs("../../..")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		found, _ := filepath.Glob(filepath.Join(folder, "orchestrator*"))
		return len(found) > 0
	})
	return user{t, dir, append(os.Environ(),
		"CHECKOUT="+checkout, "PATH="+dir+"/links:"+strings.Join(path, ":"), "MAKEFLAGS=", "DESTDIR=",
		"ORCHESTRATOR_STATE="+dir+"/state", "ORCHESTRATOR_LOCAL_DIR="+dir+"/nodes", "AWS_EC2_METADATA_DISABLED=true",
	)}
}

func (u user) sh(text string) string {
	u.Helper()
	var progress strings.Builder
	command := exec.Command("bash", "-euc", text)
	command.Dir, command.Env, command.Stderr = u.dir, u.env, &progress
	said, err := command.Output()
	if err != nil {
		u.Fatalf("%s: %v\n%s%s", text, err, &progress, said)
	}
	return string(said)
}

func (u user) expect(text, want string) {
	u.Helper()
	if said := u.sh(text); !strings.Contains(said, want) {
		u.Fatalf("%s did not say %q:\n%s", text, want, said)
	}
}

func TestInstalledFromAnArchive(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// Without -trimpath, the build shares the cache of every other.
	u.sh(`make -C "$CHECKOUT" dist VERSION=1.2.3 PLATFORMS=linux/` + runtime.GOARCH + ` DIST="$PWD/dist" BUILD_FLAGS=`)
	name := "orchestrator-1.2.3-linux-" + runtime.GOARCH
	u.expect("cd dist && LC_ALL=C sha256sum --check SHA256SUMS", name+".tar.gz: OK")
	u.sh(`mkdir 'my tools' links && tar -xzf dist/*.tar.gz -C 'my tools' && ln -s "$PWD"/my*/*/bin/orchestrator links/`)
	u.expect("orchestrator version", "orchestrator 1.2.3 ")
	u.checkPrograms(filepath.Join(u.dir, "my tools", name, "bin"))
	u.checkExamples()
	u.checkCompletion()
	u.runMainJob()
}

func TestInstalledFromAClone(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// The repository is made of the files as they are now, committed or not.
	u.sh(`git init -q --bare origin.git
		export GIT_DIR=$PWD/origin.git GIT_WORK_TREE=$CHECKOUT GIT_CONFIG_GLOBAL=/dev/null
		git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test`)
	u.sh(`git clone -q "file://$PWD/origin.git" clone && make -C clone install DESTDIR="$PWD/root" PREFIX='/opt/my tools'`)
	u.sh(`rm -rf clone origin.git && ln -s 'root/opt/my tools/bin' links`)
	u.checkPrograms(filepath.Join(u.dir, "root/opt/my tools/bin"))
	u.runMainJob()
}

// checkPrograms demands that all are static, and that each plugin is found in bin and answers.
func (u user) checkPrograms(bin string) {
	var report struct{ Sections []doctor.Section }
	if err := json.Unmarshal([]byte(u.sh("orchestrator doctor --json")), &report); err != nil {
		u.Fatal(err)
	}
	programs, _ := os.ReadDir("../../../cmd")
	for _, program := range programs {
		path := filepath.Join(bin, program.Name())
		file, err := elf.Open(path)
		if err != nil {
			u.Fatal(err)
		}
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			u.Errorf("%s is not static", path)
		}
		file.Close()
		provider, isPlugin := strings.CutPrefix(program.Name(), "orchestrator-provider-")
		if isPlugin && !slices.ContainsFunc(report.Sections, func(s doctor.Section) bool {
			return s.Name == "provider "+provider && len(s.Needs) > 1 && s.Needs[0].Found == path
		}) {
			u.Errorf("doctor has no answer from %s: %+v", path, report)
		}
	}
}

func (u user) checkExamples() {
	entries, _ := examples.FS.ReadDir(".")
	for _, example := range entries {
		u.sh("mkdir " + example.Name() + " && cd " + example.Name() + " && orchestrator init " + example.Name() + `
			if [ -f server.hcl ]; then orchestrator serve server.hcl --check; else orchestrator validate; fi`)
	}
}

// checkCompletion asks bash itself, with the functions of bash-completion.
func (u user) checkCompletion() {
	u.expect(`set +eu; source /usr/share/bash-completion/bash_completion; source <(orchestrator completion bash)
		COMP_LINE='orchestrator apply etcd --var-file etcd/multiarch.vars --job upgrade-s'
		COMP_WORDS=($COMP_LINE) COMP_CWORD=6 COMP_POINT=${#COMP_LINE}
		__start_orchestrator; echo "[${COMPREPLY[*]}]"`, "[upgrade-s390x]")
}

func (u user) runMainJob() {
	u.expect("mkdir main && cd main && orchestrator init etcd && orchestrator apply .", "1 passed")
	u.expect("orchestrator show last --json", `"passed": 11`)
}

package local

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"orchestrator/providers"
)

// run starts a shell in a session of its own, and returns once the script has run.
func run(t *testing.T, dir string, env map[string]string, script string) (pid int) {
	t.Helper()
	command := exec.Command("/bin/sh", "-c", script+"\necho ready; read line")
	command.Dir, command.Env, command.SysProcAttr = dir, []string{}, &syscall.SysProcAttr{Setsid: true}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	_, inErr := command.StdinPipe()
	output, outErr := command.StdoutPipe()
	must(t, errors.Join(inErr, outErr, command.Start()))
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	_, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return command.Process.Pid
}

func alive(pid int) bool {
	_, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd")
	return err == nil
}

func TestDestroyEndsTheClustersProcessesAndNoOthers(t *testing.T) {
	p, r := Provider{Dir: t.TempDir()}, request("ci-1", 1)
	node, neighbour := create(t, p, r).Nodes[0].Local, create(t, p, request("ci-10", 1)).Nodes[0].Local
	doomed := map[string]int{
		"marked, gone elsewhere, deaf to SIGTERM": run(t, "/", node.Env, "trap '' TERM"),
		"with no environment, in the home":        run(t, node.Home, nil, ""),
		"with only the node's HOME":               run(t, node.Home, map[string]string{"HOME": node.Home}, ""),
	}
	spared := map[string]int{
		"the neighbour's":                     run(t, neighbour.Home, neighbour.Env, ""),
		"the neighbour's, with no marker":     run(t, neighbour.Home, nil, ""),
		"the user's own, looking at the home": run(t, node.Home, map[string]string{"HOME": "/home/user"}, ""),
	}
	must(t, p.Destroy(t.Context(), r.Ref))
	for what, pid := range doomed {
		if alive(pid) {
			t.Errorf("a process survived: %s", what)
		}
	}
	for what, pid := range spared {
		if !alive(pid) {
			t.Errorf("a process was ended: %s", what)
		}
	}
}

func TestDestroyCleansUpAfterAFolderRemovedByHand(t *testing.T) {
	p, r := Provider{Dir: t.TempDir()}, request("c", 1)
	cluster := create(t, p, r)
	node := cluster.Nodes[0].Local
	marked, unmarked := run(t, node.Home, node.Env, ""), run(t, node.Home, nil, "")
	must(t, os.RemoveAll(p.Dir))
	must(t, p.Destroy(t.Context(), r.Ref))
	holder, _ := os.Readlink(filepath.Join("/tmp", claimPrefix+strings.TrimSuffix(cluster.CIDR, "/22")))
	if alive(marked) || alive(unmarked) || holder == filepath.Dir(node.Home) {
		t.Errorf("alive: %v and %v; the subnet is held by %q", alive(marked), alive(unmarked), holder)
	}
}

func TestDestroyRemovesReadOnlyTreesAndFollowsNoLink(t *testing.T) {
	p, r, outside := Provider{Dir: t.TempDir()}, request("c", 1), t.TempDir()
	node := create(t, p, r).Nodes[0].Local
	must(t, os.WriteFile(filepath.Join(outside, "precious"), nil, 0o600))
	run(t, node.Home, node.Env, "mkdir -p a/b && touch a/b/c && ln -s '"+outside+"' a/link && chmod 0 a/b && chmod 500 a . || exit")
	must(t, p.Destroy(t.Context(), r.Ref))
	left, _ := os.ReadDir(p.Dir)
	if kept, _ := os.ReadDir(outside); len(left) != 0 || len(kept) != 1 {
		t.Errorf("left %v, and kept %v outside", left, kept)
	}
}

func TestRebootLetsProcessesShutDownAndKeepsFiles(t *testing.T) {
	p, r := Provider{Dir: t.TempDir()}, request("c", 1)
	before := create(t, p, r).Nodes[0].Local
	run(t, before.Home, before.Env, "trap 'echo >goodbye; exit' TERM")
	must(t, p.Power(t.Context(), r.Ref, "node-0", providers.Reboot))
	cluster, err := p.Get(t.Context(), r.Ref)
	must(t, err)
	if _, err := os.Stat(filepath.Join(before.Home, "goodbye")); err != nil || cluster.Nodes[0].Local.Env[bootVariable] == before.Env[bootVariable] {
		t.Errorf("want the file and a new boot id: %v", err)
	}
}

package local

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"orchestrator/internal/tree"
)

func within(dir, path string) bool {
	return tree.Within(dir, strings.TrimSuffix(path, " (deleted)"))
}

// killResidents kills the processes that live in a folder, and counts them. It needs /proc.
func killResidents(dir string) (killed int, err error) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, notProcess := strconv.Atoi(entry.Name())
		if notProcess != nil || pid == os.Getpid() || !resident("/proc/"+entry.Name(), dir) {
			continue
		}
		if failed := syscall.Kill(pid, syscall.SIGKILL); failed != nil && !errors.Is(failed, syscall.ESRCH) {
			err = errors.Join(err, fmt.Errorf("end process %d: %w", pid, failed))
		}
		killed++
	}
	return killed, err
}

// resident reports whether a process works in the folder or runs a program from it. A user's shell
// or editor that only visits is none: it has a terminal, or a HOME elsewhere.
func resident(proc, dir string) bool {
	cwd, _ := os.Readlink(proc + "/cwd")
	program, _ := os.Readlink(proc + "/exe")
	if !within(dir, cwd) && !within(dir, program) {
		return false
	}
	stat, _ := os.ReadFile(proc + "/stat")
	const terminalField = 4 // counted from after the command's name
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) <= terminalField || fields[terminalField] != "0" {
		return false
	}
	environ, err := os.ReadFile(proc + "/environ")
	for entry := range strings.SplitSeq(string(environ), "\x00") {
		if home, ok := strings.CutPrefix(entry, "HOME="); ok {
			return within(dir, home)
		}
	}
	return err == nil
}

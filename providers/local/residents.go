package local

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func within(dir, path string) bool {
	path = strings.TrimSuffix(path, " (deleted)")
	return path == dir || strings.HasPrefix(path, dir+"/")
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

// removeTree removes a node's home, read-only folders included. It never reaches through a mount.
func removeTree(dir string) error {
	for _, mount := range slices.Backward(mountsWithin(dir)) {
		const detach = 2 // MNT_DETACH, which only Linux names
		if err := unix.Unmount(mount, detach); err != nil && slices.Contains(mountsWithin(dir), mount) {
			return fmt.Errorf("a step left %s mounted: unmount it: %w", mount, err)
		}
	}
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func mountsWithin(dir string) []string {
	table, _ := os.ReadFile("/proc/self/mounts")
	var mounts []string
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 1 && within(dir, mountEscapes.Replace(fields[1])) {
			mounts = append(mounts, mountEscapes.Replace(fields[1]))
		}
	}
	return mounts
}

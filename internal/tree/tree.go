// Package tree removes folders that steps have worked in.
package tree

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Remove is os.RemoveAll that also takes read-only folders, such as a Go module cache. It never
// reaches through a mount: what a step bound into its folder is somebody else's.
func Remove(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		if err := unmountWithin(path); err != nil {
			return err
		}
	}
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what stays in the way
		}
		return nil
	})
	return os.RemoveAll(path)
}

// Within reports whether a path is a folder or lies below it. Both must be clean.
func Within(dir, path string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func unmountWithin(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for _, mount := range slices.Backward(mountsWithin(dir)) {
		const detach = 2 // MNT_DETACH, which only Linux names
		if err := unix.Unmount(mount, detach); err != nil && slices.Contains(mountsWithin(dir), mount) {
			return fmt.Errorf("a step left %s mounted: unmount it: %w", mount, err)
		}
	}
	return nil
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func mountsWithin(dir string) []string {
	table, _ := os.ReadFile("/proc/self/mounts")
	var mounts []string
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 1 && Within(dir, mountEscapes.Replace(fields[1])) {
			mounts = append(mounts, mountEscapes.Replace(fields[1]))
		}
	}
	return mounts
}

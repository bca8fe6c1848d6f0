// Package tree removes folders that steps have worked in.
package tree

import (
	"errors"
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
	if removeShallow(path) {
		return nil
	}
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

// removeShallow takes a folder that holds only files and empty folders, as most do, without reading the table of mounts.
// A mount point refuses to be removed as busy, so a folder that refuses as not empty is none.
func removeShallow(path string) (gone bool) {
	err := unix.Rmdir(path)
	if !errors.Is(err, unix.ENOTEMPTY) {
		return err == nil || errors.Is(err, unix.ENOENT)
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var listing [2048]byte
	size, _ := unix.ReadDirent(fd, listing[:])
	_, _, names := unix.ParseDirent(listing[:max(size, 0)], -1, nil)
	for _, name := range names {
		if unix.Unlinkat(fd, name, 0) != nil && unix.Unlinkat(fd, name, unix.AT_REMOVEDIR) != nil {
			return false
		}
	}
	return unix.Rmdir(path) == nil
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

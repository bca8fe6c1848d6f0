package site

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orchestrator/internal/remote"
)

const sharedLimit = 64 << 20

var errSharedFull = fmt.Errorf("SHARED_DIR is over its limit of %d MiB: put large files in OUTPUT_DIR or ARTIFACT_DIR", sharedLimit>>20)

// snapshot is the content of a SHARED_DIR at one time, by relative path.
type snapshot map[string]remote.Item

// versions maps each path of a snapshot to a text that differs when the file does.
type versions map[string]string

const folderVersion = "folder"

func versionOf(item remote.Item) string {
	if item.Mode.IsDir() {
		return folderVersion
	}
	return fmt.Sprintf("%x %t", sha256.Sum256(item.Data), item.Mode&0o100 != 0)
}

func (s snapshot) versions() versions {
	all := versions{}
	for name, item := range s {
		all[name] = versionOf(item)
	}
	return all
}

// items returns what copies the snapshot into a folder.
func (s snapshot) items(dir string) []remote.Item {
	items := []remote.Item{{Path: dir, Mode: fs.ModeDir | 0o700}}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		item := s[name]
		item.Path = path.Join(dir, name)
		items = append(items, item)
	}
	return items
}

// takeSnapshot reads a folder, but for the files that would take it past the limit. stat says whether
// a link counts as the file that it leads to: one that came from a node leads anywhere on this machine.
func takeSnapshot(dir string, stat func(string) (fs.FileInfo, error)) (snapshot, error) {
	taken, size := snapshot{}, int64(0)
	var over error
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		info, gone := stat(path)
		switch {
		case gone != nil:
			return nil
		case err != nil || path == dir:
			return err
		case entry.IsDir():
			taken[name] = remote.Item{Mode: fs.ModeDir | 0o700}
		case !info.Mode().IsRegular():
		case size+info.Size() > sharedLimit:
			over = errSharedFull
		default:
			size += info.Size()
			content, err := readPlain(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			} else if err == nil {
				taken[name] = remote.Item{Mode: 0o600 | info.Mode()&0o100, Data: content}
			}
		}
		return nil
	})
	if err != nil {
		return taken, fmt.Errorf("read SHARED_DIR: %w", err)
	}
	return taken, over
}

func (s *Site) snapshot() (snapshot, error) {
	s.merging.Lock()
	defer s.merging.Unlock()
	return takeSnapshot(s.private(sharedName), os.Stat)
}

func (s *Site) sharedSize() (size int64) {
	_ = filepath.WalkDir(s.private(sharedName), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// merge applies to SHARED_DIR what a node changed in its copy, which started as base.
func (s *Site) merge(copy string, base versions) error {
	if info, err := os.Lstat(copy); err != nil || !info.IsDir() {
		return nil
	}
	theirs, err := takeSnapshot(copy, os.Lstat)
	wanted := theirs.versions()
	if err != nil || maps.Equal(wanted, base) {
		return err
	}
	s.merging.Lock()
	defer s.merging.Unlock()
	ours, err := takeSnapshot(s.private(sharedName), os.Stat)
	if err != nil {
		return err
	}
	now := ours.versions()
	var writes []remote.Item
	var removals, conflicts []string
	for _, name := range changed(base, wanted) {
		switch item, kept := theirs[name]; {
		case now[name] == wanted[name]:
		case now[name] != base[name]:
			conflicts = append(conflicts, name)
		case kept:
			if item.Path = s.private(sharedName, name); item.Mode.IsDir() != ours[name].Mode.IsDir() {
				removals = append(removals, item.Path)
			}
			ours[name], writes = item, append(writes, item)
		default:
			delete(ours, name)
			removals = append(removals, s.private(sharedName, name))
		}
	}
	size := 0
	for _, item := range ours {
		size += len(item.Data)
	}
	if size > sharedLimit {
		return errSharedFull
	}
	// A folder in which another step has put a file stays.
	for _, path := range slices.Backward(removals) {
		_ = os.Remove(path)
	}
	if err := remote.Place(writes...); err != nil || len(conflicts) == 0 {
		return err
	}
	return fmt.Errorf("two different writes to $SHARED_DIR/%s at once: give each node a file of its own, such as NAME-$NODE_NAME", someOf(conflicts, len(conflicts)))
}

// changed returns the paths that differ, parents first.
func changed(before, after versions) []string {
	all := versions{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return before[name] == after[name] })
}

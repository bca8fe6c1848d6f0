package images

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
)

// The type bits of a file's mode.
const (
	modeDevice  = 0o020000
	modeFolder  = 0o040000
	modeRegular = 0o100000
	modeLink    = 0o120000
	modeType    = 0o170000
)

// node is a file, a folder, or a link whose data is its target.
type node struct {
	mode uint32
	data []byte
}

// tree is a file system in memory, by paths without a leading slash. Root owns all of it.
type tree map[string]node

// add puts a node in place, with the folders above it.
func (t tree) add(name string, mode uint32, data []byte) {
	t[name] = node{mode, data}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, ok := t[dir]; !ok {
			t[dir] = node{mode: modeFolder | 0o755}
		}
	}
}

// writeInitramfs writes the tree as a "newc" cpio archive. It is not compressed: an emulated
// guest takes longer to unpack an archive than its host takes to copy one.
func (t tree) writeInitramfs(file string) error {
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(out)
	padding := func(length int) string { return "\x00\x00\x00"[:-length&3] }
	for inode, name := range append(slices.Sorted(maps.Keys(t)), "TRAILER!!!") {
		n := t[name]
		var major, minor int
		if n.mode&modeType == modeDevice {
			major, minor = 5, 1 // The console is the only device that the kernel needs.
		}
		header := "070701"
		for _, field := range []int{inode + 1, int(n.mode), 0, 0, 1, 0, len(n.data), 0, 0, major, minor, len(name) + 1, 0} {
			header += fmt.Sprintf("%08x", field)
		}
		header += name + "\x00"
		fmt.Fprintf(buffer, "%s%s%s%s", header, padding(len(header)), n.data, padding(len(n.data)))
	}
	return errors.Join(buffer.Flush(), out.Close())
}

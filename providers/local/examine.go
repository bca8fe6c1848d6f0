package local

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"orchestrator/providers"
)

// Examine implements providers.Examiner.
func (p Provider) Examine(context.Context, providers.Options) ([]providers.Need, error) {
	root, err := p.root()
	if err == nil {
		err = checkWritable(root)
	}
	folder := providers.Need{Name: "folder for nodes", Found: root}
	if err != nil {
		folder.Found, folder.Fix = err.Error(), "set "+DirVariable+" to a folder that you can write to"
	}
	loopback := providers.Need{Name: "loopback addresses", Found: "one for each node"}
	if err := checkBindable([]node{{Address: address(subnet(0), 0)}, {Address: address(subnet(0), 1)}, {Address: address(subnet(0), 2)}}); err != nil {
		loopback.Found, loopback.Fix = "too few for a cluster of three nodes", err.Error()
	}
	return []providers.Need{folder, loopback}, nil
}

// checkWritable judges a folder that is yet to be made by the nearest one that exists.
func checkWritable(dir string) error {
	err := unix.Access(dir+"/.", unix.W_OK|unix.X_OK)
	if os.IsNotExist(err) && dir != filepath.Dir(dir) {
		return checkWritable(filepath.Dir(dir))
	} else if err != nil {
		return &os.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}

package tree_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"orchestrator/internal/tree"
)

func TestRemoveTakesReadOnlyFoldersAndFollowsNoLink(t *testing.T) {
	dir, outside := filepath.Join(t.TempDir(), "dir"), t.TempDir()
	cache, kept := filepath.Join(dir, "cache"), filepath.Join(outside, "kept")
	err := errors.Join(os.MkdirAll(cache, 0o700), os.WriteFile(kept, nil, 0o600), os.Symlink(outside, filepath.Join(cache, "link")), os.Chmod(cache, 0o500))
	if err := errors.Join(err, tree.Remove(dir), tree.Remove(dir)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
	if _, err := os.Stat(kept); err != nil {
		t.Error(err)
	}
}

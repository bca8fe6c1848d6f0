package artifact

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces a file in one step, so that a reader never sees half of it.
func WriteFile(path string, content []byte) error {
	return WriteStream(path, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

// WriteStream is WriteFile for content that is too large to hold. An error of the writer need not be passed on.
func WriteStream(path string, write func(io.Writer) error) error {
	partial := filepath.Join(filepath.Dir(path), ".partial-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	buffered := bufio.NewWriter(file)
	if err = cmp.Or(write(buffered), buffered.Flush(), file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		os.Remove(partial)
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

package submission

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func packed(t *testing.T, fill func(*Archive) error) []byte {
	t.Helper()
	var text bytes.Buffer
	archive := NewArchive(&text)
	if err := errors.Join(fill(archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func TestScriptsAndLinksArriveAsTheyWere(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	text := packed(t, func(a *Archive) error {
		return errors.Join(os.WriteFile(from+"/run é.sh", []byte("true"), 0o755), os.Symlink("run é.sh", from+"/link"), a.Add("tree", from, nil))
	})
	if err := Unpack(bytes.NewReader(text), to, 1<<20); err != nil {
		t.Fatal(err)
	}
	target, _ := os.Readlink(to + "/tree/link")
	if info, err := os.Stat(to + "/tree/link"); err != nil || target != "run é.sh" || info.Mode()&0o100 == 0 || info.Size() != 4 {
		t.Errorf("the link leads to %q, which is %v: %v", target, info, err)
	}
}

func TestAnArchiveThatIsCutTooLargeOrLeadsOutIsRefused(t *testing.T) {
	outside := t.TempDir()
	whole := packed(t, func(a *Archive) error { return a.AddText("file", []byte("text")) })
	for name, text := range map[string][]byte{
		"cut":      whole[:len(whole)-4],
		"large":    packed(t, func(a *Archive) error { return a.AddText("file", make([]byte, 1<<20)) }),
		"parent":   packed(t, func(a *Archive) error { return a.AddText("../"+filepath.Base(outside)+"/file", nil) }),
		"absolute": packed(t, func(a *Archive) error { return a.AddText(outside+"/file", nil) }),
		"link": packed(t, func(a *Archive) error {
			return errors.Join(a.tar.WriteHeader(&tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}), a.AddText("link/file", nil))
		}),
	} {
		err := Unpack(bytes.NewReader(text), t.TempDir(), 1<<20)
		if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
			t.Errorf("%s: got %v, and %v outside", name, err, written)
		}
	}
}

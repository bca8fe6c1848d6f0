package secret

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"
)

func archiveOf(content string) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range []string{"first", "second"} {
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
		_, _ = io.WriteString(archive, content)
	}
	_, _ = archive.Close(), zipper.Close()
	return packed.Bytes()
}

func TestArchiveIsMaskedAndStillUnpacks(t *testing.T) {
	m := maskerOf("long-password")
	if holds, err := m.Holds(bytes.NewReader(archiveOf("nothing"))); holds || err != nil {
		t.Errorf("an archive without the secret: %v, %v", holds, err)
	}
	whole := archiveOf("a long-password b")
	for _, packed := range [][]byte{whole, whole[:len(whole)-9]} {
		var masked bytes.Buffer
		if holds, err := m.Holds(bytes.NewReader(packed)); !holds || err != nil {
			t.Fatalf("holds %v, %v", holds, err)
		}
		if err := m.CopyFile(&masked, bytes.NewReader(packed)); err != nil {
			t.Fatal(err)
		}
		unzipped, err := gzip.NewReader(&masked)
		if err != nil {
			t.Fatal(err)
		}
		archive := tar.NewReader(unzipped)
		for range 2 {
			_, err := archive.Next()
			if content, _ := io.ReadAll(archive); err != nil || string(content) != "a ************* b" {
				t.Errorf("an entry holds %q, %v", content, err)
			}
		}
	}
}

func TestXMLStaysLegalWhenASecretMatchesItsMarkup(t *testing.T) {
	const junit = `<?xml version="1.0"?><testcase xmlns:a="u" a:b="testcase"><![CDATA[<a testcase>]]><!-- testcase --></testcase>`
	m := maskerOf("testcase")
	var masked strings.Builder
	if err := m.CopyXML(&masked, strings.NewReader(junit)); err != nil {
		t.Fatal(err)
	}
	if want := `<testcase xmlns:a="u" a:b="***">&lt;a ***&gt;</testcase>`; masked.String() != want {
		t.Errorf("got %s, want %s", masked.String(), want)
	}
	if !WellFormed(strings.NewReader(junit)) || WellFormed(strings.NewReader(m.Mask(junit))) {
		t.Error("WellFormed does not tell the two apart")
	}
}

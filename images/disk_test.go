package images

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// rawDisk has data at both ends of a hole, and ends in one.
func rawDisk(bootSector string) []byte {
	disk := make([]byte, 256<<10)
	copy(disk, bootSector)
	copy(disk[140<<10:], "data")
	return disk
}

func packed(t *testing.T, format string, plain []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	var packer io.WriteCloser
	switch format {
	case "gz":
		packer = gzip.NewWriter(&out)
	case "xz":
		packer, _ = xz.WriterConfig{DictCap: 4096}.NewWriter(&out)
	case "zst":
		packer, _ = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10))
	default:
		return plain
	}
	if _, err := packer.Write(plain); err != nil || packer.Close() != nil {
		t.Fatal("cannot compress")
	}
	return out.Bytes()
}

func diskFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my dïsk #1.img")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func serveDisk(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/disk.img"
}

func sending(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
}

func sha256Suffix(content []byte) string { return fmt.Sprintf("#sha256=%x", sha256.Sum256(content)) }

func resolveDisk(ctx context.Context, cache Cache, text, arch string) (Image, error) {
	source, err := ParseDiskSource(text)
	if err != nil {
		return Image{}, err
	}
	return cache.Disk(ctx, source, arch, func(string) {})
}

func wantNoImageLeft(t *testing.T, cache Cache) {
	t.Helper()
	entries, _ := os.ReadDir(cache.Dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".lock") {
			t.Errorf("the cache holds %s", entry.Name())
		}
	}
}

func TestDiskIsTheSameFromEverySourceAndCompression(t *testing.T) {
	plain := rawDisk("zIPL")
	for _, format := range []string{"none", "gz", "xz", "zst"} {
		content := packed(t, format, plain)
		url := serveDisk(t, sending(content))
		for _, source := range []string{
			diskFile(t, content),
			diskFile(t, content) + sha256Suffix(content),
			url + sha256Suffix(content),
			fmt.Sprintf("%s#SHA512:%X", url, sha512.Sum512(content)),
		} {
			image, err := resolveDisk(t.Context(), Cache{Dir: t.TempDir()}, source, "s390x")
			got, _ := os.ReadFile(image.Disk.Path)
			if err != nil || !bytes.Equal(got, plain) || "#sha256="+image.Disk.SHA256 != sha256Suffix(plain) ||
				image.DiskFormat != "raw" || image.DiskBytes != int64(len(plain)) || image.Arch != "s390x" {
				t.Errorf("%s from %s: got %+v: %v", format, source, image, err)
			}
		}
	}
}

func TestConcurrentRunsDownloadADiskOnce(t *testing.T) {
	content, cache := rawDisk(""), Cache{Dir: t.TempDir()}
	var downloads atomic.Int32
	url := serveDisk(t, func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		sending(content)(w, r)
	})
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			if image, err := resolveDisk(t.Context(), cache, url+sha256Suffix(content), "x86_64"); err != nil || image.Disk.Bytes != int64(len(content)) {
				t.Errorf("got %+v: %v", image, err)
			}
		})
	}
	runs.Wait()
	if downloads.Load() != 1 {
		t.Errorf("downloaded %d times", downloads.Load())
	}
}

func TestDiskThatWillNeverDoIsNamedAndLeavesNothing(t *testing.T) {
	good, page := rawDisk(""), []byte("<html>Sign in</html>")
	cut := packed(t, "xz", good)
	cut = cut[:len(cut)/2]
	withSecrets := strings.Replace(serveDisk(t, sending(good)), "//", "//user:hunter2@", 1) + "?token=hunter2"
	for source, want := range map[string]string{
		withSecrets:                                         "needs a checksum",
		withSecrets + sha256Suffix(page):                    "wrong checksum: its sha256 is " + sha256Suffix(good)[8:],
		withSecrets + "#sha256=abc":                         "64 hexadecimal digits",
		"ftp://127.0.0.1/disk" + sha256Suffix(good):         "https://",
		serveDisk(t, http.NotFound) + sha256Suffix(good):    "404",
		serveDisk(t, sending(page)) + sha256Suffix(page):    "neither qcow2 nor a raw disk",
		diskFile(t, good) + sha256Suffix(page):              "wrong checksum",
		diskFile(t, cut):                                    "cut short or damaged",
		diskFile(t, nil):                                    "neither qcow2 nor a raw disk",
		diskFile(t, rawDisk("KDMV")):                        "VMDK",
		diskFile(t, packed(t, "gz", packed(t, "gz", good))): "compressed twice",
		diskFile(t, rawDisk("zIPL")):                        "is for s390x, and the node is x86_64",
		diskFile(t, good) + ".missing":                      "no such file",
		t.TempDir():                                         "not a file",
	} {
		cache := Cache{Dir: t.TempDir()}
		_, err := resolveDisk(t.Context(), cache, source, "x86_64")
		if _, bad := errors.AsType[*DiskError](err); !bad || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want a DiskError with %q: %v", source, want, err)
		}
		wantNoImageLeft(t, cache)
	}
}

func TestBrokenDownloadMayBeTriedAgainAndLeavesNothing(t *testing.T) {
	content := rawDisk("")
	cancelled, cancel := context.WithCancel(t.Context())
	defer cancel()
	for name, handler := range map[string]http.HandlerFunc{
		"busy": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"cut": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = w.Write(content[:1024])
		},
		"cancelled": func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(content[:8192])
			cancel()
			<-r.Context().Done()
		},
	} {
		ctx, cache := t.Context(), Cache{Dir: t.TempDir()}
		if name == "cancelled" {
			ctx = cancelled
		}
		_, err := resolveDisk(ctx, cache, serveDisk(t, handler)+sha256Suffix(content), "x86_64")
		if _, bad := errors.AsType[*DiskError](err); err == nil || bad {
			t.Errorf("%s: want an error that may pass: %v", name, err)
		}
		wantNoImageLeft(t, cache)
	}
}

func TestDiskDownloadShowsProgress(t *testing.T) {
	content := rawDisk("")
	source, _ := ParseDiskSource(serveDisk(t, sending(content)) + sha256Suffix(content))
	var said []string
	_, err := Cache{Dir: t.TempDir()}.Disk(t.Context(), source, "x86_64", func(line string) { said = append(said, line) })
	if err != nil || len(said) == 0 || !strings.HasPrefix(said[0], "downloading http://") {
		t.Errorf("said %q: %v", said, err)
	}
}

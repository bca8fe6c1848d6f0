package images

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// DiskError is a disk image that will never do: a wrong checksum, format or architecture, or a file
// or URL that does not exist. Any other error of Disk may pass, such as a broken download.
type DiskError struct{ message string }

func (e *DiskError) Error() string { return e.message }

func badDisk(format string, args ...any) error { return &DiskError{fmt.Sprintf(format, args...)} }

// DiskSource is where a disk image comes from.
type DiskSource struct {
	// Path is the file, or empty for a URL. The caller makes it absolute.
	Path string

	url       *url.URL
	algorithm string
	checksum  string
}

var checksums = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New}

// ParseDiskSource reads a path, or an http or https URL. A URL must end in "#sha256=HEX" or
// "#sha512=HEX", the checksum of the file as it is served; a path may. It touches nothing.
func ParseDiskSource(text string) (DiskSource, error) {
	var source DiskSource
	location := text
	if at := strings.LastIndex(text, "#"); at >= 0 {
		fragment := strings.ToLower(strings.TrimSpace(text[at+1:]))
		algorithm, checksum, _ := strings.Cut(strings.Replace(fragment, ":", "=", 1), "=")
		if newHash := checksums[algorithm]; newHash != nil {
			if raw, err := hex.DecodeString(checksum); err != nil || len(raw) != newHash().Size() {
				return source, badDisk("a %s checksum has %d hexadecimal digits, and %q is not one", algorithm, 2*newHash().Size(), checksum)
			}
			location, source.algorithm, source.checksum = text[:at], algorithm, checksum
		}
	}
	if !strings.Contains(location, "://") {
		source.Path = location
		return source, nil
	}
	parsed, err := url.Parse(strings.TrimSpace(location))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return source, badDisk("a disk image is a path, or a URL that starts with https:// or http://")
	}
	source.url = parsed
	if source.checksum == "" {
		return source, badDisk("image %s needs a checksum: add #sha256=HEX or #sha512=HEX to the URL", source)
	}
	return source, nil
}

// String leaves out a URL's user and query, which may be credentials.
func (s DiskSource) String() string {
	if s.url == nil {
		return s.Path
	}
	return (&url.URL{Scheme: s.url.Scheme, Host: s.url.Host, Path: s.url.Path}).String()
}

// Disk returns the disk image of a source, for guests of an architecture: Disk, DiskFormat, DiskBytes,
// and Arch if the disk tells it. A download, and a file compressed with gzip, xz or zstd, is unpacked
// into the cache once; any other file is used where it lies. A refused image leaves nothing behind,
// unless only its architecture is wrong: the download is then kept for the right one.
func (c Cache) Disk(ctx context.Context, source DiskSource, arch string, progress func(string)) (Image, error) {
	resolve := c.localDisk
	if source.url != nil {
		resolve = c.remoteDisk
	}
	image, err := resolve(ctx, source, progress)
	if err != nil {
		return Image{}, fmt.Errorf("image %s: %w", source, err)
	}
	if image.Arch != "" && image.Arch != arch {
		return Image{}, badDisk("image %s is for %s, and the node is %s", source, image.Arch, arch)
	}
	return image, nil
}

func (c Cache) remoteDisk(ctx context.Context, source DiskSource, progress func(string)) (Image, error) {
	return c.ensure(ctx, diskKey(source.checksum), progress, func(dir, scratch string) (Image, error) {
		served := filepath.Join(scratch, "download")
		if err := downloadDisk(ctx, source, served, progress); err != nil {
			return Image{}, err
		}
		unpack, err := decompressorOf(served)
		if err != nil {
			return Image{}, err
		}
		disk := filepath.Join(dir, "disk")
		if unpack == nil {
			err = os.Rename(served, disk)
		} else {
			err = decompress(ctx, unpack, served, disk, progress)
		}
		if err != nil {
			return Image{}, err
		}
		return inspectDisk(path.Base(source.url.Path), disk)
	})
}

func (c Cache) localDisk(ctx context.Context, source DiskSource, progress func(string)) (Image, error) {
	if info, err := os.Stat(source.Path); err != nil {
		return Image{}, badDisk("%v", err)
	} else if !info.Mode().IsRegular() {
		return Image{}, badDisk("it is not a file")
	}
	file, err := verifyFile(ctx, source, progress)
	if err != nil {
		return Image{}, err
	}
	unpack, err := decompressorOf(source.Path)
	if err != nil {
		return Image{}, err
	}
	name := filepath.Base(source.Path)
	if unpack == nil {
		image, err := inspectDisk(name, source.Path)
		image.Disk = file
		return image, err
	}
	return c.ensure(ctx, diskKey(file.SHA256), progress, func(dir, _ string) (Image, error) {
		disk := filepath.Join(dir, "disk")
		if err := decompress(ctx, unpack, source.Path, disk, progress); err != nil {
			return Image{}, err
		}
		return inspectDisk(name, disk)
	})
}

func diskKey(checksum string) string { return "disk-" + checksum[:64] }

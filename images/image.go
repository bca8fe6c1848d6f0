package images

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"time"
)

// Image is what a guest boots from: a kernel and an initramfs, a disk, or all three.
// With a kernel the guest boots it directly; without one, the firmware boots the disk.
type Image struct {
	Name  string    `json:"name"`
	Arch  string    `json:"arch,omitempty"`
	Built time.Time `json:"built"`

	Kernel File `json:"kernel,omitzero"`
	Initrd File `json:"initrd,omitzero"`
	// Cmdline is the kernel's arguments, less the console.
	Cmdline string `json:"cmdline,omitempty"`

	Disk File `json:"disk,omitzero"`
	// DiskFormat is qcow2 or raw, and DiskBytes the size that a guest sees.
	DiskFormat string `json:"disk_format,omitempty"`
	DiskBytes  int64  `json:"disk_bytes,omitempty"`

	// Packages names the Debian packages that went into it, each as NAME_VERSION_ARCH.
	Packages []string `json:"packages,omitempty"`
}

// File is one part of an image. The zero File is a part that the image lacks.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
}

// Bytes returns the room that the image's files take.
func (i Image) Bytes() int64 { return i.Kernel.Bytes + i.Initrd.Bytes + i.Disk.Bytes }

// files returns the parts that the image has.
func (i *Image) files() []*File {
	var present []*File
	for _, file := range []*File{&i.Kernel, &i.Initrd, &i.Disk} {
		if file.Path != "" {
			present = append(present, file)
		}
	}
	return present
}

// measure reads a file for its digest and size.
func measure(path string) (File, error) {
	in, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer in.Close()
	digest := sha256.New()
	size, err := io.Copy(digest, in)
	return File{Path: path, SHA256: hex.EncodeToString(digest.Sum(nil)), Bytes: size}, err
}

//go:build integration

package libvirt_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"orchestrator/images"
)

func TestDisksAreReadAsTheRealToolsWriteThem(t *testing.T) {
	dir := t.TempDir()
	// An MBR whose PReP partition, 3 MiB in, holds a boot loader.
	raw := make([]byte, 4<<20)
	copy(raw[446:], "\x80\x00\x00\x00\x41\x00\x00\x00\x00\x18\x00\x00\x00\x08")
	copy(raw[510:], "\x55\xaa")
	copy(raw[3<<20:], "\x7fELF")
	must(t, os.WriteFile(filepath.Join(dir, "raw"), raw, 0o600))
	resolve := func(command string) (images.Image, error) {
		shell(t, `cd "$1" && rm -f out && `+command, dir)
		return images.Cache{Dir: t.TempDir()}.Disk(t.Context(), images.DiskSource{Path: filepath.Join(dir, "out")}, "ppc64le", func(string) {})
	}
	const convert = "qemu-img convert -f raw -O qcow2 "
	for command, format := range map[string]string{
		"gzip <raw >out":                                "raw",
		"xz --block-size=1MiB <raw >out":                "raw",
		"zstd -q --long=27 <raw >out":                   "raw",
		convert + "raw out":                             "qcow2",
		convert + "-o compat=0.10 raw out":              "qcow2",
		convert + "-o cluster_size=512 raw out":         "qcow2",
		convert + "-o extended_l2=on raw out":           "qcow2",
		convert + "-c raw out":                          "qcow2",
		convert + "-c -o compression_type=zstd raw out": "qcow2",
		convert + "raw plain && xz <plain >out":         "qcow2",
	} {
		if image, err := resolve(command); err != nil || image.Arch != "ppc64le" || image.DiskFormat != format || image.DiskBytes != 4<<20 {
			t.Errorf("%s: got %+v: %v", command, image, err)
		}
	}
	for _, command := range []string{
		"qemu-img create -q -f qcow2 -b raw -F raw out",
		"qemu-img create -q -f qcow2 -o data_file=data out 1M",
		"qemu-img convert -f raw -O vmdk raw out",
		"qemu-img convert -f raw -O vdi raw out",
		"qemu-img convert -f raw -O vhdx raw out",
		"qemu-img convert -f raw -O vpc raw out",
		"tar -czf out raw",
	} {
		_, err := resolve(command)
		if _, refused := errors.AsType[*images.DiskError](err); !refused {
			t.Errorf("%s: want a refusal: %v", command, err)
		}
	}
}

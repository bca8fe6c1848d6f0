package images

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/ulikunitz/xz"
)

// moduleFolders holds every module that a guest loads, and all that those depend on.
var moduleFolders = []string{
	"drivers/virtio/", "drivers/s390/virtio/", "drivers/block/", "drivers/char/hw_random/", "drivers/net/virtio_net", "drivers/net/net_failover",
	"net/core/", "drivers/acpi/", "drivers/input/", "drivers/firmware/", "fs/ext4/", "fs/jbd2/", "fs/mbcache", "crypto/", "lib/",
}

// kernelFiles is what a small guest takes from a kernel package.
type kernelFiles struct {
	image []byte
	// modules holds the files by name, until they are placed in a tree. Some are compressed.
	modules map[string][]byte
}

func readKernel(ctx context.Context, deb string) (*kernelFiles, error) {
	k := &kernelFiles{modules: map[string][]byte{}}
	err := walkPackage(ctx, deb, func(header *tar.Header, content io.Reader) (err error) {
		base := path.Base(header.Name)
		if header.Typeflag != tar.TypeReg {
			return nil
		}
		if strings.HasPrefix(base, "vmlinu") {
			k.image, err = io.ReadAll(content)
			return err
		}
		name, _, isModule := strings.Cut(base, ".ko")
		for _, folder := range moduleFolders {
			if isModule && strings.Contains(header.Name, "/kernel/"+folder) {
				k.modules[moduleName(name)], err = io.ReadAll(content)
				break
			}
		}
		return err
	})
	if err == nil && k.image == nil {
		err = fmt.Errorf("%s holds no kernel", path.Base(deb))
	}
	return k, err
}

func moduleName(file string) string { return strings.ReplaceAll(file, "-", "_") }

// place puts modules into a folder, each after those that it depends on, and named so that
// they sort in that order. A module that is built into the kernel or placed already is left out.
func (k *kernelFiles) place(into tree, folder string, names ...string) error {
	for _, name := range names {
		data, ok := k.modules[moduleName(name)]
		if !ok {
			continue
		}
		delete(k.modules, moduleName(name))
		data, needs, err := readModule(data)
		if err != nil {
			return fmt.Errorf("read module %s: %w", name, err)
		}
		if err := k.place(into, folder, needs...); err != nil {
			return err
		}
		into.add(fmt.Sprintf("%s/%04d-%s.ko", folder, len(into), name), modeRegular|0o644, data)
	}
	return nil
}

// readModule returns a module uncompressed, and the names of those that it depends on.
func readModule(data []byte) ([]byte, []string, error) {
	if packed, err := xz.NewReader(bytes.NewReader(data)); err == nil {
		if data, err = io.ReadAll(packed); err != nil {
			return nil, nil, err
		}
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, nil, err
	}
	section := file.Section(".modinfo")
	if section == nil {
		return nil, nil, errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if needs, ok := strings.CutPrefix(field, "depends="); ok && needs != "" {
			return data, strings.Split(needs, ","), nil
		}
	}
	return data, nil, err
}

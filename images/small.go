package images

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// SmallName names the small guest: Debian's kernel, busybox and dropbear.
const SmallName = "small"

// smallRecipe is raised when the builder changes in a way that smallKey does not see.
const smallRecipe = 1

// Without trusted seeds, the random generator starts only when the guest loads virtio-rng, or from a device tree.
const smallCmdline = "quiet random.trust_cpu=0 random.trust_bootloader=0 cryptomgr.notests ipv6.autoconf=0 no_timer_check"

//go:embed guest
var guestFiles embed.FS

// Small returns the small guest, and builds it if the cache lacks it. It boots with a blank virtio disk
// whose serial is "root", and another, "seed", that holds an Identity.
func (c Cache) Small(ctx context.Context, arch Architecture, progress func(message string)) (Image, error) {
	root, err := smallSkeleton()
	if err != nil {
		return Image{}, err
	}
	image, err := c.ensure(ctx, smallKey(arch, root), progress, func(dir, scratch string) (Image, error) {
		return buildSmall(ctx, arch, root, dir, scratch, progress)
	})
	if err != nil {
		return Image{}, fmt.Errorf("build image %s for %s: %w", SmallName, arch.Name, err)
	}
	return image, nil
}

func smallKey(arch Architecture, root tree) string {
	digest := sha256.New()
	fmt.Fprintln(digest, smallRecipe, smallCmdline, arch.KernelPackage, arch.Modules, arch.LateModules)
	for _, name := range slices.Sorted(maps.Keys(root)) {
		fmt.Fprintln(digest, name, root[name])
	}
	return fmt.Sprintf("%s-%s-%.6x", SmallName, arch.Name, digest.Sum(nil))
}

// smallSkeleton returns the part of the guest that comes from no package.
func smallSkeleton() (tree, error) {
	root := tree{}
	for _, dir := range []string{"proc", "sys", "sysroot", "home", "mnt", "opt", "usr/lib64", "usr/local/bin", "var/lib", "var/log"} {
		root.add(dir, modeFolder|0o755, nil)
	}
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		root.add(dir, modeLink|0o777, []byte("usr/"+dir))
	}
	root.add("root", modeFolder|0o700, nil)
	root.add("tmp", modeFolder|0o1777, nil)
	root.add("var/tmp", modeFolder|0o1777, nil)
	root.add("var/run", modeLink|0o777, []byte("/run"))
	// The kernel runs this when a Power host asks the guest to stop.
	root.add("usr/sbin/poweroff", modeLink|0o777, []byte("../bin/busybox"))
	root.add("dev/console", modeDevice|0o600, nil)
	root.add("etc/passwd", modeRegular|0o644, []byte("root:*:0:0:root:/root:/bin/sh\nnobody:*:65534:65534:nobody:/:/bin/false\n"))
	root.add("etc/group", modeRegular|0o644, []byte("root:x:0:\nnogroup:x:65534:\n"))
	root.add("etc/nsswitch.conf", modeRegular|0o644, []byte("hosts: files dns\n"))
	for _, name := range []string{"init", "etc/inittab", "etc/boot", "etc/start", "etc/stop", "usr/bin/nohup"} {
		text, err := guestFiles.ReadFile("guest/" + filepath.Base(name))
		if err != nil {
			return nil, err
		}
		root.add(name, modeRegular|0o755, text)
	}
	return root, nil
}

func buildSmall(ctx context.Context, arch Architecture, root tree, dir, scratch string, progress func(string)) (Image, error) {
	debian, err := openArchive(ctx, arch, scratch, progress)
	if err != nil {
		return Image{}, err
	}
	debs, err := debian.packages(ctx, "busybox-static", "dropbear-bin", "e2fsprogs")
	if err != nil {
		return Image{}, err
	}
	kernelDeb, err := debian.kernel(ctx)
	if err != nil {
		return Image{}, err
	}
	progress(fmt.Sprintf("assembling image %s for %s", SmallName, arch.Name))
	programs, err := readPrograms(ctx, debs)
	if err != nil {
		return Image{}, err
	}
	// The libraries are for the programs that steps bring.
	for _, name := range []string{"bin/busybox", "sbin/dropbear", "sbin/mke2fs", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libresolv.so.2"} {
		if err := root.take(programs, name); err != nil {
			return Image{}, err
		}
	}
	kernel, err := readKernel(ctx, kernelDeb)
	if err != nil {
		return Image{}, err
	}
	image := Image{
		Name: SmallName, Arch: arch.Name, Cmdline: smallCmdline,
		Kernel: File{Path: filepath.Join(dir, "kernel")},
		Initrd: File{Path: filepath.Join(dir, "initrd")},
	}
	for _, deb := range append(debs, kernelDeb) {
		image.Packages = append(image.Packages, packageName(deb))
	}
	return image, errors.Join(
		kernel.place(root, "modules", slices.Concat(arch.Modules, []string{"virtio_blk", "virtio_net", "crc32c_generic", "ext4"})...),
		kernel.place(root, "modules/random", "virtio_rng"),
		kernel.place(root, "usr/lib/modules", arch.LateModules...),
		os.WriteFile(image.Kernel.Path, kernel.image, 0o644),
		root.writeInitramfs(image.Initrd.Path),
	)
}

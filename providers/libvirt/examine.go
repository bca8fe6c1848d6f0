package libvirt

import (
	"context"
	"os/exec"
	"runtime"

	"orchestrator/images"
	"orchestrator/providers"
)

func (*provider) Examine(_ context.Context, options providers.Options) ([]providers.Need, error) {
	s, err := readSettings(options)
	if err != nil {
		return nil, err
	}
	daemon := providers.Need{Name: "daemon"}
	daemon.Found, daemon.Fix = s.uri.Examine()
	needs := []providers.Need{daemon}
	if !s.uri.Remote() {
		if runtime.GOOS != "linux" && daemon.Fix != "" {
			needs[0].Fix = `use a Linux host: options = { uri = "qemu+ssh://USER@HOST/system" }`
			return needs, nil
		}
		needs = append(needs, examineHypervisor(s)...)
	}
	return append(needs,
		program("building images", "apt-get", "install apt and dpkg, or copy the image cache from a Debian machine", true),
	), nil
}

func examineHypervisor(s settings) []providers.Need {
	needs := []providers.Need{program("disks", "qemu-img", "run `sudo apt-get install qemu-utils`", false)}
	for _, arch := range images.Architectures() {
		needs = append(needs, program(arch.Name+" guests", arch.Emulator, "run `sudo apt-get install "+arch.EmulatorPackage+"`", arch.Go != runtime.GOARCH))
	}
	if s.Accelerator == emulate {
		return needs
	}
	kvm := providers.Need{Name: "KVM", Found: "/dev/kvm", Optional: s.Accelerator != accelerateKVM}
	if !s.uri.MayHaveKVM() {
		kvm.Found = "/dev/kvm is missing or closed to the daemon, so guests can only be emulated"
		kvm.Fix = "turn on virtualization for this machine, run `sudo usermod -aG kvm $USER`, and log in again"
	}
	return append(needs, kvm)
}

func program(purpose, name, fix string, optional bool) providers.Need {
	path, err := exec.LookPath(name)
	if err != nil {
		return providers.Need{Name: purpose, Found: name + " is not on PATH", Fix: fix, Optional: optional}
	}
	return providers.Need{Name: purpose, Found: path, Optional: optional}
}

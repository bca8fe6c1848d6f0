package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"orchestrator/images"
)

const nobody = 65534

// privateSession is qemu:///session for root. Libvirt has no such thing, and its system daemon needs
// users and services that a container lacks. So root gets a session daemon that runs as nobody.
func privateSession() (session, error) {
	dir, err := filepath.Abs(cmp.Or(os.Getenv("ORCHESTRATOR_LIBVIRT_DIR"), "/var/lib/orchestrator-libvirt"))
	home := filepath.Join(dir, "home")
	return session{private: dir, runtime: home, config: filepath.Join(dir, "config"), cache: home, data: home}, err
}

// dropRoot lays out the private folder, and makes the command run as nobody in it.
// Root writes only where nobody cannot.
func (s session) dropRoot(command *exec.Cmd) error {
	bin, config := filepath.Join(s.private, "bin"), filepath.Join(s.config, "libvirt")
	for _, dir := range []string{s.private, bin, s.config, s.data, config} {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return err
		}
	}
	for dir := filepath.Dir(s.private); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			return fmt.Errorf("user nobody cannot enter %s: set ORCHESTRATOR_LIBVIRT_DIR to a folder outside it", dir)
		}
	}
	// Without this, a second daemon is started to keep the logs.
	settings := filepath.Join(s.private, "qemu.conf")
	err := errors.Join(
		os.WriteFile(settings, []byte("stdio_handler = \"file\"\nmax_core = 0\n"), 0o644), os.Chmod(settings, 0o644),
		link(settings, filepath.Join(config, "qemu.conf")),
		os.Chmod(s.data, 0o700), os.Chown(s.data, nobody, nobody), os.Chown(config, nobody, nobody),
	)
	// The daemon probes every emulator on its PATH, for a second or two each.
	programs := []string{"qemu-img"}
	for _, arch := range images.Architectures() {
		programs = append(programs, arch.Emulator)
	}
	for _, program := range programs {
		found, _ := exec.LookPath(program)
		path := filepath.Join(bin, program)
		_ = os.Remove(path)
		err = errors.Join(err, link(cmp.Or(found, "/usr/bin/"+program), path))
	}

	user := &syscall.Credential{Uid: nobody, Gid: nobody}
	if info, err := os.Stat("/dev/kvm"); err == nil {
		if group := info.Sys().(*syscall.Stat_t).Gid; group != 0 {
			user.Groups = []uint32{group}
		}
	}
	command.SysProcAttr.Credential = user
	command.Args[1] = "--timeout=5"
	command.Env = append(command.Env, "HOME="+s.data, "PATH="+bin)
	return err
}

func link(target, path string) error {
	if err := os.Symlink(target, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// MayHaveKVM reports false if a daemon on this machine is sure not to get at KVM.
func (u URI) MayHaveKVM() bool {
	info, err := os.Stat("/dev/kvm")
	switch {
	case err != nil:
		return false
	case !u.Session():
		return true
	case os.Geteuid() != 0:
		return unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil
	}
	return info.Mode()&0o006 == 0o006 || info.Mode()&0o060 == 0o060 && info.Sys().(*syscall.Stat_t).Gid != 0
}

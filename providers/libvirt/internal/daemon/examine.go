package daemon

import (
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Examine says what this machine has for reaching the daemon, and the fix if that is not enough. It connects to nothing.
func (u URI) Examine() (found, fix string) {
	switch {
	case u.transport == "ssh":
		if _, err := exec.LookPath("ssh"); err != nil {
			return "ssh is not on PATH", "run `sudo apt-get install openssh-client`"
		}
		fallthrough
	case u.Remote():
		return u.String() + ", which was not contacted", ""
	case u.file("socket") != "":
		return examineSockets("start the daemon, or correct the socket in the URI", u.file("socket"))
	case u.Session():
		program, err := findDaemon()
		if err != nil {
			return "neither libvirtd nor virtqemud is installed", "run " + installDaemon
		}
		return program + ", for " + u.String(), ""
	}
	return examineSockets("run `sudo apt-get install libvirt-daemon-system`",
		filepath.Join(systemSockets, "virtqemud-sock"), filepath.Join(systemSockets, "libvirt-sock"))
}

const systemSockets = "/var/run/libvirt"

func examineSockets(ifAbsent string, paths ...string) (found, fix string) {
	for _, path := range paths {
		if err := unix.Access(path, unix.R_OK|unix.W_OK); err == nil {
			return path, ""
		} else if errors.Is(err, fs.ErrPermission) {
			return "this user may not use " + path, "run `sudo usermod -aG libvirt $USER`, and log in again"
		}
	}
	return "there is no socket " + paths[len(paths)-1], ifAbsent
}

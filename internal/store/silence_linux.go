package store

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// boundSilence ends a connection whose data has gone unacknowledged for 30 s.
func boundSilence(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 30_000) // a Unix socket needs none
	})
}

package server

import "golang.org/x/sys/unix"

// concealProcess keeps steps, which run as the same user, out of this process's memory and out of
// its /proc/PID/environ, where a variable stays after it is unset.
func concealProcess() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

//go:build !linux

package store

import "syscall"

func boundSilence(_, _ string, _ syscall.RawConn) error { return nil }

//go:build !linux

package server

func concealProcess() error { return nil }

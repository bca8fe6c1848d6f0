// Command client holds the suites of the etcd example. It talks to etcd's JSON gateway at the
// addresses in $ENDPOINT_CLIENT, and writes JUnit to $ARTIFACT_DIR.
//
//	client seed | write-during | verify | balanced
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	suites := map[string]func(*suite){"seed": seed, "write-during": writeDuring, "verify": verify, "balanced": balanced}
	if len(os.Args) != 2 || suites[os.Args[1]] == nil || len(members("ENDPOINT_CLIENT")) == 0 {
		fmt.Fprintln(os.Stderr, "usage, inside a step of the etcd pipeline: client seed | write-during | verify | balanced")
		os.Exit(2)
	}
	s := &suite{Name: os.Args[1]}
	suites[s.Name](s)
	if err := s.save(filepath.Join(os.Getenv("ARTIFACT_DIR"), "junit_"+s.Name+".xml")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if s.Failures > 0 {
		os.Exit(1)
	}
}

func members(variable string) []member {
	var all []member
	for _, address := range strings.Fields(os.Getenv(variable)) {
		all = append(all, member(address))
	}
	return all
}

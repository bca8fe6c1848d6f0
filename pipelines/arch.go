package pipelines

import (
	"fmt"
	"runtime"
	"strings"
)

var archNames = map[string]string{
	"x86_64": "x86_64", "amd64": "x86_64", "x86": "x86_64",
	"aarch64": "aarch64", "arm64": "aarch64",
	"s390x":   "s390x",
	"ppc64le": "ppc64le", "ppc64el": "ppc64le",
}

// ParseArch returns the canonical name of an architecture: x86_64, aarch64, s390x or ppc64le.
func ParseArch(text string) (string, error) {
	if arch, ok := archNames[strings.ToLower(strings.TrimSpace(text))]; ok {
		return arch, nil
	}
	return "", fmt.Errorf("%q is not an architecture: write x86_64, aarch64, s390x or ppc64le", text)
}

// HostArch returns the canonical name of this machine's architecture.
func HostArch() string {
	if arch, ok := archNames[runtime.GOARCH]; ok {
		return arch
	}
	return runtime.GOARCH
}

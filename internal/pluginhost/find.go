package pluginhost

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"orchestrator/providers"
)

const (
	prefix    = "orchestrator-provider-"
	localType = "local"
)

var (
	shipped   = []string{"aws", "gcp", "libvirt"}
	legalType = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
)

// MissingError is a plugin that is not installed.
type MissingError struct {
	Type string
	// Dir is the orchestrator's folder.
	Dir string
}

func (e *MissingError) Error() string {
	missing := fmt.Sprintf("provider %q needs the plugin %s%s, which is neither in %s nor on PATH", e.Type, prefix, e.Type, e.Dir)
	if slices.Contains(shipped, e.Type) {
		return fmt.Sprintf("%s: in orchestrator's source folder, run `go build -o %q ./cmd/%s%s`", missing, e.Dir+"/", prefix, e.Type)
	}
	known := append([]string{localType}, shipped...)
	for _, name := range known {
		if levenshtein.Distance(strings.ToLower(e.Type), name, nil) <= len(name)/3 {
			return fmt.Sprintf("%s: did you mean %q?", missing, name)
		}
	}
	return fmt.Sprintf("%s: install it there, or use one of %s", missing, strings.Join(known, ", "))
}

// Find returns the path of a type's plugin: beside the orchestrator, or else on PATH.
func Find(providerType string) (string, error) {
	if !legalType.MatchString(providerType) {
		return "", providers.Invalidf("type", "%q is not a provider type: use letters, digits, dots, hyphens and underscores", providerType)
	}
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the orchestrator's folder: %w", err)
	}
	if resolved, err := filepath.EvalSymlinks(self); err == nil {
		self = resolved
	}
	dir := filepath.Dir(self)
	for _, name := range []string{filepath.Join(dir, prefix+providerType), prefix + providerType} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", &MissingError{Type: providerType, Dir: dir}
}

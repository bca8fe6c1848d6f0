package pluginhost

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orchestrator/internal/plugin"
	"orchestrator/providers"
)

// Examine implements providers.Examiner.
func (p *Plugin) Examine(ctx context.Context, options providers.Options) ([]providers.Need, error) {
	return call[[]providers.Need](ctx, p, plugin.Examine, options, nil)
}

func (b builtin) Examine(ctx context.Context, options providers.Options) ([]providers.Need, error) {
	return guard(ctx, plugin.Examine, func() ([]providers.Need, error) { return b.local.Examine(ctx, options) })
}

// Types returns "local", then the shipped types whether or not they are installed, then those of other plugins.
func Types() []string {
	types := append([]string{localType}, shipped...)
	dir, _ := ownDir()
	for _, dir := range append([]string{dir}, filepath.SplitList(os.Getenv("PATH"))...) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name, ok := strings.CutPrefix(entry.Name(), prefix); ok && !slices.Contains(types, name) {
				if _, err := Find(name); err == nil {
					types = append(types, name)
				}
			}
		}
	}
	return types
}

package site

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sourcegraph/conc/pool"

	"orchestrator/providers"
)

const consoleFolder = "console"

// SaveConsoles keeps each node's serial output, where the provider has it.
func (s *Site) SaveConsoles(ctx context.Context) error {
	view, _ := s.current(ctx)
	if view == nil || len(view.Nodes) == 0 {
		return nil
	}
	provider, err := s.config.Provider(view.provider)
	if err != nil {
		return err
	}
	s.masks.look()
	defer s.masks.publishedWith(consoleFolder, s.masks.Version())
	saving := pool.New().WithMaxGoroutines(8).WithErrors()
	for _, node := range view.Nodes {
		saving.Go(func() error {
			file := &lateFile{path: filepath.Join(s.config.Out, "artifacts", consoleFolder, view.ref.Stamp.Cluster, node.Name+".log"), mode: 0o644}
			masked := s.masks.Writer(file)
			err := provider.Console(ctx, view.ref, node.Name, masked)
			if errors.Is(err, errors.ErrUnsupported) || providers.ClassOf(err) == providers.NotFound {
				err = nil
			}
			if err = errors.Join(err, masked.Close(), file.Close()); err != nil {
				return fmt.Errorf("node %s: %w", node.Name, err)
			}
			return nil
		})
	}
	return saving.Wait()
}

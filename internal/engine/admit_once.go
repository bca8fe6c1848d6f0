package engine

import (
	"context"
	"errors"
	"fmt"

	"orchestrator/internal/store"
	"orchestrator/internal/tree"
	"orchestrator/pipelines"
)

// AdmitOnce is Admit under an id from NewRunID, for a caller that may have crashed in an earlier try.
// It returns nil if the run is in the store already.
func (e *Engine) AdmitOnce(ctx context.Context, id string, plan *pipelines.Plan, spec store.Spec) (*Run, error) {
	if _, err := e.Store.Run(ctx, id); !errors.Is(err, store.ErrNoRun) {
		return nil, err
	}
	if e.Store.RunLive(id) {
		return nil, fmt.Errorf("run %s %w", id, ErrLive)
	}
	if err := tree.Remove(e.Store.WorkDir(id)); err != nil {
		return nil, err
	}
	return e.admit(ctx, id, plan, spec)
}

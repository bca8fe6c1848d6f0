package engine

import (
	"context"
	"time"

	"orchestrator/internal/result"
)

// Pruned says what a retention time took away.
type Pruned struct {
	Format int `json:"format"`
	// JobRuns counts the entries of the history, and Runs names the runs whose journals went.
	JobRuns int64    `json:"job_runs"`
	Runs    []string `json:"runs"`
	// Held names the old runs that stay, because they are going on or still hold something.
	Held []string `json:"held"`
}

// Prune drops what finished before a time: its history, its journal, and its results if they lie in the store.
func (e *Engine) Prune(ctx context.Context, before time.Time, dryRun bool) (Pruned, error) {
	pruned := Pruned{Format: result.Format, Runs: []string{}, Held: []string{}}
	runs, err := e.Store.Runs(ctx, -1)
	if err != nil {
		return pruned, err
	}
	for _, run := range runs {
		if !run.Started.Before(before) || !run.Finished.Before(before) {
			continue
		}
		dropped := run.Settled && !e.Store.RunLive(run.ID)
		if dropped && !dryRun {
			if dropped, err = e.Forget(ctx, run.ID); err != nil {
				return pruned, err
			}
		}
		if dropped {
			pruned.Runs = append(pruned.Runs, run.ID)
		} else {
			pruned.Held = append(pruned.Held, run.ID)
		}
	}
	pruned.JobRuns, err = e.Store.PruneHistory(ctx, before, dryRun)
	return pruned, err
}

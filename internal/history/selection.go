package history

import (
	"context"
	"path"
	"slices"
	"time"

	"orchestrator/internal/store"
)

// Selection chooses job runs.
type Selection struct {
	// Jobs holds globs over jobs' names and labels. With none, every job is chosen.
	Jobs  []string
	Since time.Time
}

func (s Selection) outlines(ctx context.Context, db *store.Store) ([]store.Outline, error) {
	all, err := db.Outlines(ctx, s.Since)
	return slices.DeleteFunc(all, func(run store.Outline) bool {
		return len(s.Jobs) > 0 && !slices.ContainsFunc(s.Jobs, func(glob string) bool {
			byName, _ := path.Match(glob, run.Job)
			byLabel, _ := path.Match(glob, run.Label)
			return byName || byLabel
		})
	}), err
}

func idsOf(outlines []store.Outline) []int64 {
	ids := make([]int64, len(outlines))
	for i, outline := range outlines {
		ids[i] = outline.ID
	}
	return ids
}

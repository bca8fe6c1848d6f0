package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"orchestrator/internal/store"
	"orchestrator/internal/tree"
)

// deliveriesKept is longer than the three days for which GitHub can deliver a webhook again.
const deliveriesKept = 7 * 24 * time.Hour

// pullsKept is how long an idle pull request's approval lasts, at least.
const pullsKept = 90 * 24 * time.Hour

// maintain tears down what was left behind, and drops what is old.
func (s *Server) maintain(ctx context.Context) error {
	err := s.executor.Collect(ctx, func(id string) bool { return s.unfinished(ctx, id) })
	s.metrics.leftBehind.Set(oneIf(err != nil))
	err = errors.Join(err, s.retain(ctx, time.Now()))
	checkouts, _ := os.ReadDir(s.checkout("")) // no folder, no checkouts
	for _, checkout := range checkouts {
		if !s.unfinished(ctx, checkout.Name()) {
			err = errors.Join(err, s.removeCheckout(ctx, checkout.Name()))
		}
	}
	scratch, _ := os.ReadDir(s.scratch())
	for _, entry := range scratch {
		if info, gone := entry.Info(); gone == nil && time.Since(info.ModTime()) > time.Hour {
			err = errors.Join(err, tree.Remove(filepath.Join(s.scratch(), entry.Name())))
		}
	}
	for _, followed := range s.sources {
		err = errors.Join(err, followed.mirror.Tidy(ctx))
	}
	return err
}

// unfinished reports whether a server is still to see a run through. In doubt it says yes.
func (s *Server) unfinished(ctx context.Context, id string) bool {
	if _, submitting := s.submitting.Load(id); submitting {
		return true
	}
	launch, err := s.store.Ledger().Launch(ctx, id)
	return !errors.Is(err, store.ErrNoRun) && launch.Finished.IsZero()
}

// removeCheckout leaves that of a run whose teardown may have to be tried again here.
func (s *Server) removeCheckout(ctx context.Context, id string) error {
	run, err := s.store.Run(ctx, id)
	if run.Settled || s.store.Shared() || errors.Is(err, store.ErrNoRun) {
		return tree.Remove(s.checkout(id))
	}
	return err
}

func (s *Server) retain(ctx context.Context, now time.Time) error {
	ledger := s.store.Ledger()
	err := ledger.DropTasks(ctx, now.Add(-deliveriesKept))
	if s.config.History > 0 {
		_, failure := s.store.PruneHistory(ctx, now.Add(-s.config.History), false)
		err = errors.Join(err, failure)
	}
	if s.config.Retention == 0 {
		return err
	}
	before := now.Add(-s.config.Retention)
	old, failure := ledger.Launches(ctx, store.LaunchFilter{FinishedBefore: before, Limit: 5000})
	err = errors.Join(err, failure, ledger.DropSlots(ctx, before), ledger.DropNotes(ctx, pullNotes, now.Add(-max(s.config.Retention, pullsKept))))
	for _, launch := range old {
		forgotten, failure := s.executor.Forget(ctx, launch.ID)
		if forgotten && failure == nil {
			failure = ledger.DropLaunch(ctx, launch.ID)
		}
		if err = errors.Join(err, failure); ctx.Err() != nil {
			break
		}
	}
	return err
}

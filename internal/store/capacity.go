package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"orchestrator/pipelines"
)

// claim is a row of the claims table.
type claim struct {
	run, job string
	held     bool
}

// Claim takes capacity on the first of the providers that has room once all who came earlier are
// served. Where none has, the job keeps its place in each queue, and ahead says whom it waits for.
func (h *Holder) Claim(ctx context.Context, wanted []pipelines.Provider, since time.Time) (granted string, ahead []string, err error) {
	err = h.store.transact(ctx, func(tx *sql.Tx) error {
		// A job that was cut off may hold capacity that its journal does not show yet.
		err := tx.QueryRowContext(ctx, "SELECT provider FROM claims WHERE run = ? AND job = ? AND held = 1", h.run, h.job).Scan(&granted)
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if err := h.leave(ctx, tx); err != nil {
			return err
		}
		for _, provider := range wanted {
			before, err := h.before(ctx, tx, provider, since)
			if err != nil {
				return err
			}
			if provider.Capacity == 0 || len(before) < provider.Capacity {
				granted, ahead = provider.Name, nil
				return errors.Join(h.leave(ctx, tx), h.enter(ctx, tx, provider.Name, since, true))
			}
			for _, other := range before {
				ahead = append(ahead, h.store.describeClaim(other))
			}
			if err := h.enter(ctx, tx, provider.Name, since, false); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return "", nil, h.store.explain("claim capacity in", err)
	}
	return granted, ahead, nil
}

// Release gives up the job's capacity and its places in queues.
func (h *Holder) Release(ctx context.Context) error {
	return h.store.explain("release capacity in", h.store.transact(ctx, func(tx *sql.Tx) error { return h.leave(ctx, tx) }))
}

func (h *Holder) enter(ctx context.Context, tx *sql.Tx, provider string, since time.Time, held bool) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO claims (provider, run, job, since, held) VALUES (?, ?, ?, ?, ?)",
		provider, h.run, h.job, since.UnixNano(), held)
	return err
}

func (h *Holder) leave(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, "DELETE FROM claims WHERE run = ? AND job = ?", h.run, h.job)
	return err
}

// before returns those who hold the provider's capacity, then the live jobs that asked earlier.
func (h *Holder) before(ctx context.Context, tx *sql.Tx, provider pipelines.Provider, since time.Time) ([]claim, error) {
	if provider.Capacity == 0 {
		return nil, nil
	}
	rows, err := tx.QueryContext(ctx, `SELECT run, job, held FROM claims
		WHERE provider = ? AND (held = 1 OR (since, run, job) < (?, ?, ?)) ORDER BY held DESC, since, run, job`,
		provider.Name, since.UnixNano(), h.run, h.job)
	if err != nil {
		return nil, err
	}
	claims, err := scanAll(rows, func(rows *sql.Rows) (c claim, err error) {
		err = rows.Scan(&c.run, &c.job, &c.held)
		return c, err
	})
	var before []claim
	for _, other := range claims {
		// A waiter that died gives way. A holder that died does not: its machines are still there.
		if other.held || h.store.JobLive(other.run, other.job) {
			before = append(before, other)
		}
	}
	return before, err
}

func (s *Store) describeClaim(c claim) string {
	switch {
	case !c.held:
		return fmt.Sprintf("%s of run %s (queued)", c.job, c.run)
	case s.JobLive(c.run, c.job):
		return fmt.Sprintf("%s of run %s", c.job, c.run)
	default:
		return fmt.Sprintf("%s of run %s (kept or orphaned: `orchestrator destroy %s` frees it)", c.job, c.run, c.run)
	}
}

package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"orchestrator/pipelines"
)

// claim is a row of the claims table.
type claim struct {
	run, job string
	held     bool
	// live says that a process has the job in hand.
	live bool
}

// Claim takes capacity on the first of the providers that has room once all who came earlier are
// served. Where none has, the job keeps its place in each queue, and ahead says whom it waits for.
func (h *Holder) Claim(ctx context.Context, wanted []pipelines.Provider, since time.Time) (granted string, ahead []string, err error) {
	err = h.transact(ctx, func(tx *sql.Tx) error {
		granted, ahead = "", nil
		if err := h.takeTurns(ctx, tx, wanted); err != nil {
			return err
		}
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

// takeTurns puts the claims on each limited provider in a line, as SQLite does with all writes.
func (h *Holder) takeTurns(ctx context.Context, tx *sql.Tx, wanted []pipelines.Provider) (err error) {
	for _, provider := range slices.SortedFunc(slices.Values(wanted), func(a, b pipelines.Provider) int { return cmp.Compare(a.Name, b.Name) }) {
		if h.lease != nil && provider.Capacity > 0 && err == nil {
			err = takeTurn(ctx, tx, "capacity of "+provider.Name)
		}
	}
	return err
}

// Release gives up the job's capacity and its places in queues.
func (h *Holder) Release(ctx context.Context) error {
	return h.store.explain("release capacity in", h.transact(ctx, func(tx *sql.Tx) error { return h.leave(ctx, tx) }))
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
	leased := "0"
	if h.lease != nil {
		leased = "lease_live((SELECT lease FROM holders WHERE run = claims.run AND job = claims.job))"
	}
	rows, err := tx.QueryContext(ctx, "SELECT run, job, held, "+leased+` FROM claims
		WHERE provider = ? AND (held = 1 OR (since, run, job) < (?, ?, ?)) ORDER BY held DESC, since, run, job`,
		provider.Name, since.UnixNano(), h.run, h.job)
	if err != nil {
		return nil, err
	}
	claims, err := scanAll(rows, func(rows *sql.Rows) (c claim, err error) {
		err = rows.Scan(&c.run, &c.job, &c.held, &c.live)
		c.live = c.live || h.lease == nil && h.store.JobLive(c.run, c.job)
		return c, err
	})
	var before []claim
	for _, other := range claims {
		// A waiter that died gives way. A holder that died does not: its machines are still there.
		if other.held || other.live {
			before = append(before, other)
		}
	}
	return before, err
}

func (s *Store) describeClaim(c claim) string {
	switch {
	case !c.held:
		return fmt.Sprintf("%s of run %s (queued)", c.job, c.run)
	case c.live:
		return fmt.Sprintf("%s of run %s", c.job, c.run)
	case s.Shared():
		return fmt.Sprintf("%s of run %s (kept, or waiting for a worker)", c.job, c.run)
	default:
		return fmt.Sprintf("%s of run %s (kept or orphaned: `orchestrator destroy %s` frees it)", c.job, c.run, c.run)
	}
}

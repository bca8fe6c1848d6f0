package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"orchestrator/internal/result"
)

// Lost is closed once the job is no longer this holder's. Outside a fleet that never happens.
func (h *Holder) Lost() <-chan struct{} {
	if h.lease == nil {
		return nil
	}
	return h.lease.lost.Done()
}

// Resign makes a fleet's holder act as if it had lost the job. No other can take it until Close.
func (h *Holder) Resign() { h.lease.lose() }

// Confirm asks the database whether the job is still this holder's, and fails with
// result.ErrNotHolder if not. While the database is away it waits.
func (h *Holder) Confirm(ctx context.Context) error {
	if h.lease == nil {
		return nil
	}
	err := h.persist(ctx, func(ctx context.Context) error { return h.store.leases.renew(ctx, []*Holder{h}) })
	if h.lease.lost.Err() != nil {
		return result.ErrNotHolder
	}
	return h.store.explain("renew a lease in", err)
}

// Check is Confirm for work that is under way. It asks only after this process has been paused, so a
// database that is away does not hold up a monitor, which would take that for the cluster's fault.
func (h *Holder) Check(ctx context.Context) error {
	if h.lease == nil {
		return nil
	}
	if l := h.store.leases; h.lease.lost.Err() == nil && !l.paused(time.Now()) && h.lease.renewed.Load().After(*l.woke.Load()) {
		return nil
	}
	return h.Confirm(ctx)
}

// persist repeats a write for as long as a fleet's database is away: hours of work are not given up for that.
func (h *Holder) persist(ctx context.Context, write func(context.Context) error) error {
	if h.lease == nil {
		return write(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.lease.lost, cancel)()
	for ; h.lease.lost.Err() == nil; time.Sleep(reconnectPause) {
		err := write(ctx)
		if errors.Is(err, result.ErrNotHolder) {
			h.lease.lose()
		}
		if err == nil || h.lease.lost.Err() == nil && (!passing(err) || ctx.Err() != nil) {
			return err
		}
	}
	return result.ErrNotHolder
}

// transact makes a change only while the job is this holder's, and keeps it so until the change is made.
func (h *Holder) transact(ctx context.Context, change func(*sql.Tx) error) error {
	return h.persist(ctx, func(ctx context.Context) error {
		return h.store.transact(ctx, func(tx *sql.Tx) error {
			if h.lease != nil {
				if err := heldIf(tx.QueryRowContext(ctx, ownRow, h.run, h.job, h.epoch)); err != nil {
					return err
				}
			}
			return change(tx)
		})
	})
}

// ownRow locks the holder's row against a new epoch, which is part of a key, but not against renewals.
const ownRow = "SELECT epoch FROM holders WHERE run = ? AND job = ? AND epoch = ? FOR KEY SHARE"

func heldIf(row *sql.Row) error {
	err := row.Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return result.ErrNotHolder
	}
	return err
}

// appendLeased may be repeated: only this holder can have written a record at this place.
func (h *Holder) appendLeased(ctx context.Context, body string) error {
	return h.persist(ctx, func(ctx context.Context) error {
		return heldIf(h.store.db.QueryRowContext(ctx, "WITH own AS ("+ownRow+`), added AS (
			INSERT INTO records (run, job, seq, epoch, body) SELECT ?, ?, ?, epoch, ? FROM own ON CONFLICT DO NOTHING) SELECT epoch FROM own`,
			h.run, h.job, h.epoch, h.run, h.job, h.next, body))
	})
}

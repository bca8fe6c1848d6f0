package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"orchestrator/internal/result"
)

// Holder is one process's hold on a job: the right to append to its journal and to claim capacity.
type Holder struct {
	store *Store
	// Of lock and lease, a fleet's holder has the second.
	lock     *Lock
	lease    *lease
	run, job string
	epoch    int
	next     int
}

// Hold takes a job, and returns its records so far. It fails with ErrHeld while a live process has it.
func (s *Store) Hold(ctx context.Context, run, job string) (*Holder, []result.Record, error) {
	if s.Shared() {
		holder, records, _, err := s.HoldAs(ctx, run, job, "")
		return holder, records, err
	}
	lock, err := s.LockJob(run, job)
	if err != nil {
		return nil, nil, err
	}
	holder := &Holder{store: s, lock: lock, run: run, job: job}
	// A full disk must not stand between a job and its cleanup: the epoch is then taken by the first append that works.
	_ = holder.takeEpoch(ctx)
	records, err := s.Records(ctx, run, job)
	if err != nil {
		lock.Release()
		return nil, nil, err
	}
	holder.next = len(records)
	return holder, records, nil
}

func (h *Holder) takeEpoch(ctx context.Context) error {
	if h.epoch != 0 {
		return nil
	}
	var epoch int
	err := h.store.transact(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `INSERT INTO holders (run, job, epoch) VALUES (?, ?, 1)
			ON CONFLICT (run, job) DO UPDATE SET epoch = holders.epoch + 1 RETURNING epoch`, h.run, h.job).Scan(&epoch)
	})
	if err == nil {
		h.epoch = epoch
	}
	return h.store.explain("write to", err)
}

// Close gives the job up.
func (h *Holder) Close() {
	if h.lease != nil {
		h.store.leases.release(h)
	} else {
		h.lock.Release()
	}
}

// Append stores the job's next record, or fails with result.ErrNotHolder. Calls must not overlap.
func (h *Holder) Append(ctx context.Context, record result.Record) error {
	if err := h.takeEpoch(ctx); err != nil {
		return err
	}
	body, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode a %s record: %w", record.Type, err)
	}
	if h.lease != nil {
		if err = h.appendLeased(ctx, string(body)); err == nil {
			h.next++
		}
		return h.store.explain("write to", err)
	}
	// Watching a context would cost the driver a goroutine for each record.
	outcome, err := h.store.db.ExecContext(context.WithoutCancel(ctx), `INSERT INTO records (run, job, seq, epoch, body)
		SELECT run, job, ?, epoch, ? FROM holders WHERE run = ? AND job = ? AND epoch = ?`,
		h.next, string(body), h.run, h.job, h.epoch)
	if err != nil {
		return h.store.explain("write to", err)
	}
	if count, err := outcome.RowsAffected(); err != nil || count == 0 {
		return result.ErrNotHolder
	}
	h.next++
	return nil
}

// Records returns a job's journal.
func (s *Store) Records(ctx context.Context, run, job string) ([]result.Record, error) {
	return s.RecordsFrom(ctx, run, job, 0)
}

// RecordsFrom returns a job's journal without its first records.
func (s *Store) RecordsFrom(ctx context.Context, run, job string, first int) ([]result.Record, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT seq, body FROM records WHERE run = ? AND job = ? AND seq >= ? ORDER BY seq", run, job, first)
	if err != nil {
		return nil, s.explain("read", err)
	}
	want := first
	records, err := scanAll(rows, func(rows *sql.Rows) (record result.Record, err error) {
		var seq int
		var body []byte
		if err := rows.Scan(&seq, &body); err != nil {
			return record, err
		}
		if err := decode(body, &record); err != nil {
			return record, err
		}
		if record.Format > result.Format {
			return record, &NewerError{What: "the journal of run " + run, Format: record.Format, Known: result.Format}
		}
		if seq != want || !record.Whole() {
			return record, fmt.Errorf("%w: record %d of job %s in run %s", errDamaged, want, job, run)
		}
		want++
		return record, nil
	})
	return records, s.explain("read", err)
}

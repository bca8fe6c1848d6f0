package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/result"
)

// leases renews this process's holds on a fleet's jobs.
type leases struct {
	store  *Store
	length time.Duration
	stop   func()
	// awake is when this process was last seen to run, and woke when it last came back from a pause.
	awake, woke atomic.Pointer[time.Time]

	mutex sync.Mutex
	held  map[*Holder]bool
}

// lease is the part of a Holder that stands in for a lock.
type lease struct {
	// lost ends when another process has taken the job, or this one has resigned.
	lost context.Context
	lose context.CancelFunc
	// renewed is when the last renewal that succeeded was sent.
	renewed atomic.Pointer[time.Time]
}

func keepLeases(ctx context.Context, s *Store, length time.Duration) *leases {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing conc.WaitGroup
	l := &leases{store: s, length: length, held: map[*Holder]bool{}, stop: func() { cancel(); renewing.Wait() }}
	l.awake.Store(new(time.Now()))
	l.woke.Store(l.awake.Load())
	next := func() bool {
		select {
		case <-ctx.Done():
		case <-time.After(length / 10):
		}
		return ctx.Err() == nil
	}
	renewing.Go(func() {
		for next() {
			now := time.Now()
			if l.paused(now) {
				l.woke.Store(&now)
			}
			l.awake.Store(&now)
		}
	})
	renewing.Go(func() {
		for next() {
			l.mutex.Lock()
			held := slices.Collect(maps.Keys(l.held))
			l.mutex.Unlock()
			limited, cancel := context.WithTimeout(ctx, length/2)
			_ = l.renew(limited, held) // whoever is about to act asks again, and waits
			cancel()
		}
	})
	return l
}

// paused reports whether this process has just lost time. It reads both clocks: the monotonic one
// stands still while the machine sleeps, and the other can be set back.
func (l *leases) paused(now time.Time) bool {
	awake := *l.awake.Load()
	return max(now.Sub(awake), now.Round(0).Sub(awake)) > l.length/3
}

// renew extends leases, and tells the holders whose epoch has passed. A lease that has run out is
// renewed too if nobody has taken it.
func (l *leases) renew(ctx context.Context, holders []*Holder) error {
	if len(holders) == 0 {
		return nil
	}
	var runs, jobs []string
	var epochs []int
	for _, h := range holders {
		runs, jobs, epochs = append(runs, h.run), append(jobs, h.job), append(epochs, h.epoch)
	}
	sent := time.Now()
	rows, err := l.store.db.QueryContext(ctx, `UPDATE holders SET lease = clock_timestamp() + make_interval(secs => ?)
		FROM unnest(?::text[], ?::text[], ?::bigint[]) WITH ORDINALITY AS ours (run, job, epoch, place)
		WHERE (holders.run, holders.job, holders.epoch) = (ours.run, ours.job, ours.epoch) AND lease IS NOT NULL RETURNING place`,
		l.length.Seconds(), runs, jobs, epochs)
	if err != nil {
		return err
	}
	kept := make([]bool, len(holders))
	if _, err := scanAll(rows, func(rows *sql.Rows) (place int, err error) {
		if err = rows.Scan(&place); err == nil {
			kept[place-1] = true
		}
		return place, err
	}); err != nil {
		return err
	}
	for i, h := range holders {
		if kept[i] {
			h.lease.renewed.Store(&sent)
		} else {
			h.lease.lose()
		}
	}
	return nil
}

// HoldAs is Hold in a fleet, for the worker with an id. It also returns the id of the worker that held the job before.
func (s *Store) HoldAs(ctx context.Context, run, job string, worker string) (_ *Holder, _ []result.Record, before string, err error) {
	h, sent := &Holder{store: s, run: run, job: job, lease: &lease{}}, time.Now()
	err = s.db.QueryRowContext(ctx, `WITH earlier AS (SELECT worker FROM holders WHERE run = ? AND job = ?)
		INSERT INTO holders (run, job, epoch, lease, worker) VALUES (?, ?, 1, clock_timestamp() + make_interval(secs => ?), ?)
		ON CONFLICT (run, job) DO UPDATE SET epoch = holders.epoch + 1, lease = excluded.lease,
			worker = coalesce(nullif(excluded.worker, ''), holders.worker)
		WHERE NOT lease_live(holders.lease) RETURNING epoch, coalesce((SELECT worker FROM earlier), '')`,
		run, job, run, job, s.leases.length.Seconds(), worker).Scan(&h.epoch, &before)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil, "", ErrHeld
	}
	if err != nil {
		return nil, nil, "", s.explain("write to", err)
	}
	h.lease.lost, h.lease.lose = context.WithCancel(context.WithoutCancel(ctx))
	h.lease.renewed.Store(&sent)
	s.leases.mutex.Lock()
	s.leases.held[h] = true
	s.leases.mutex.Unlock()
	records, err := s.Records(ctx, run, job)
	if err != nil {
		h.Close()
		return nil, nil, "", err
	}
	h.next = len(records)
	return h, records, before, nil
}

func (l *leases) release(h *Holder) {
	h.lease.lose()
	l.mutex.Lock()
	held := l.held[h]
	delete(l.held, h)
	l.mutex.Unlock()
	if held {
		ctx, cancel := context.WithTimeout(context.Background(), l.length)
		defer cancel()
		// If this fails, the lease runs out.
		_, _ = l.store.db.ExecContext(ctx, "UPDATE holders SET lease = NULL WHERE run = ? AND job = ? AND epoch = ?", h.run, h.job, h.epoch)
	}
}

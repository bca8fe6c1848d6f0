package store

import (
	"context"
	"database/sql"
	"time"
)

// Progress is how far a job's schedule has been followed.
type Progress struct {
	Job string
	// Spec is the schedule's text, by which a change is noticed.
	Spec    string
	Reached time.Time
}

// Schedules returns the progress of a source's schedules: of one job, or of all if job is empty.
func (l Ledger) Schedules(ctx context.Context, source, job string) ([]Progress, error) {
	query, args := "SELECT job, spec, reached FROM server_schedules WHERE source = ?", []any{source}
	if job != "" {
		query, args = query+" AND job = ?", append(args, job)
	}
	return readLedger(ctx, l, func(rows *sql.Rows) (p Progress, err error) {
		err = rows.Scan(&p.Job, &p.Spec, (*instant)(&p.Reached))
		return p, err
	}, query, args...)
}

// PutSchedule stores a schedule's progress.
func (l Ledger) PutSchedule(ctx context.Context, source string, p Progress) error {
	_, err := l.write(ctx, `INSERT INTO server_schedules (source, job, spec, reached) VALUES (?, ?, ?, ?)
		ON CONFLICT (source, job) DO UPDATE SET spec = excluded.spec, reached = excluded.reached`, source, p.Job, p.Spec, nanos(p.Reached))
	return err
}

// DropSchedule forgets a schedule's progress. Its slots stay.
func (l Ledger) DropSchedule(ctx context.Context, source, job string) error {
	_, err := l.write(ctx, "DELETE FROM server_schedules WHERE source = ? AND job = ?", source, job)
	return err
}

// Activity returns a run in which a job is under way for its own sake, if there is one, and when the last such run of it finished.
// Pull requests do not count.
func (l Ledger) Activity(ctx context.Context, source, job string) (running string, finished time.Time, err error) {
	const own = "WHERE source = ? AND pull = 0 AND job = ? AND wanted = 1 AND finished "
	open, err := l.launchJobs(ctx, "WHERE run IN (SELECT id FROM server_launches WHERE finished = 0 AND source = ? AND pull = 0) AND job = ? AND wanted = 1 AND finished = 0 LIMIT 1", source, job)
	if err != nil {
		return "", finished, err
	}
	if len(open) > 0 {
		return open[0].Run, finished, nil
	}
	last, err := l.launchJobs(ctx, own+"> 0 ORDER BY created DESC LIMIT 1", source, job)
	if len(last) > 0 {
		finished = last[0].Finished
	}
	return "", finished, err
}

// Slot is what became of one time at which a job was due.
type Slot struct {
	Source  string    `json:"source"`
	Job     string    `json:"job"`
	Time    time.Time `json:"time"`
	Outcome string    `json:"outcome"`
	Reason  string    `json:"reason,omitempty"`
	Run     string    `json:"run,omitempty"`
}

// AddSlot reports false if the slot is recorded already.
func (l Ledger) AddSlot(ctx context.Context, slot Slot) (bool, error) {
	return l.write(ctx, "INSERT INTO server_slots (source, job, slot, outcome, reason, run) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (source, job, slot) DO NOTHING",
		slot.Source, slot.Job, nanos(slot.Time), slot.Outcome, slot.Reason, slot.Run)
}

// Slots returns the newest slots, newest first. An empty source or job stands for all.
func (l Ledger) Slots(ctx context.Context, source, job string, most int) ([]Slot, error) {
	query := "SELECT source, job, slot, outcome, reason, run FROM server_slots WHERE 1 = 1"
	var args []any
	if source != "" {
		query, args = query+" AND source = ?", append(args, source)
	}
	if job != "" {
		query, args = query+" AND job = ?", append(args, job)
	}
	return readLedger(ctx, l, func(rows *sql.Rows) (s Slot, err error) {
		err = rows.Scan(&s.Source, &s.Job, (*instant)(&s.Time), &s.Outcome, &s.Reason, &s.Run)
		return s, err
	}, query+" ORDER BY slot DESC, source, job LIMIT ?", append(args, most)...)
}

// DropSlots forgets the slots before a time.
func (l Ledger) DropSlots(ctx context.Context, before time.Time) error {
	_, err := l.write(ctx, "DELETE FROM server_slots WHERE slot < ?", nanos(before))
	return err
}

package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// Worker is a process that runs a fleet's jobs.
type Worker struct {
	// ID is that of its state folder, so it outlasts a restart.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Host is equal in workers that see the same local nodes and daemons.
	Host      string   `json:"host"`
	Providers []string `json:"providers"`
	// Jobs is how many it takes, and Running how many it has.
	Jobs     int    `json:"jobs"`
	Running  int    `json:"running"`
	Draining bool   `json:"draining"`
	Version  string `json:"version"`
}

// Lease returns how long a fleet's process may be silent before it is taken for dead.
func (s *Store) Lease() time.Duration { return s.leases.length }

// Announce lists a worker for the time of a lease.
func (s *Store) Announce(ctx context.Context, worker Worker) error {
	body, err := json.Marshal(worker)
	if err == nil {
		_, err = s.db.ExecContext(ctx, `INSERT INTO fleet_workers (id, body, lease) VALUES (?, ?, clock_timestamp() + make_interval(secs => ?))
			ON CONFLICT (id) DO UPDATE SET body = excluded.body, lease = excluded.lease`, worker.ID, string(body), s.Lease().Seconds())
	}
	return s.explain("write to", err)
}

// Withdraw drops a worker from the list, and with it those that have long been dead.
func (s *Store) Withdraw(ctx context.Context, id string) error {
	_, err := s.db.ExecContext(ctx, "DELETE FROM fleet_workers WHERE id = ? OR lease < now() - INTERVAL '1 day'", id)
	return s.explain("write to", err)
}

// Workers returns the workers that are alive.
func (s *Store) Workers(ctx context.Context) ([]Worker, error) {
	return readLedger(ctx, s.Ledger(), func(rows *sql.Rows) (worker Worker, err error) {
		var body []byte
		if err = rows.Scan(&body); err == nil {
			err = decode(body, &worker)
		}
		return worker, err
	}, "SELECT body FROM fleet_workers WHERE lease_live(lease) ORDER BY id")
}

// AgreeOnKey notes the fingerprint of the first key that is used, and reports whether this is the one.
func (s *Store) AgreeOnKey(ctx context.Context, fingerprint string) (bool, error) {
	return s.Ledger().write(ctx, "UPDATE fleet SET key = ? WHERE key IN ('', ?)", fingerprint, fingerprint)
}

// Stop says how urgently a run is to end. The values are stored.
type Stop int

// The ways in which a run is stopped.
const (
	GoOn Stop = iota
	Abort
	// Hurry also skips collecting.
	Hurry
)

// MarkReady says that all of a run's sources are stored.
func (s *Store) MarkReady(ctx context.Context, run string) error {
	_, err := s.Ledger().write(ctx, "INSERT INTO fleet_runs (run) VALUES (?) ON CONFLICT DO NOTHING", run)
	return err
}

// DropUnready removes what a crash left of a run's admission.
func (s *Store) DropUnready(ctx context.Context, run string) error {
	_, err := s.Ledger().write(ctx, "DELETE FROM runs WHERE id = ? AND NOT EXISTS (SELECT 1 FROM fleet_runs WHERE run = runs.id)", run)
	return err
}

// StopRun tells whoever has one of a run's jobs to end it.
func (s *Store) StopRun(ctx context.Context, run string, stop Stop) error {
	_, err := s.Ledger().write(ctx, "UPDATE fleet_runs SET stop = ? WHERE run = ? AND stop < ?", stop, run, stop)
	return err
}

// Stops returns those of the runs that are to stop.
func (s *Store) Stops(ctx context.Context, runs ...string) (map[string]Stop, error) {
	stops := map[string]Stop{}
	_, err := readLedger(ctx, s.Ledger(), func(rows *sql.Rows) (run string, err error) {
		var stop Stop
		err = rows.Scan(&run, &stop)
		stops[run] = stop
		return run, err
	}, "SELECT run, stop FROM fleet_runs WHERE run = ANY (?) AND stop > 0", runs)
	return stops, err
}

// Standing is how far a job's journal has come, and who writes it.
type Standing struct {
	Job     string
	Records int
	// The rest is known only in a fleet. Worker is the id of the last that held the job.
	Worker    string
	LeaseLeft time.Duration
}

// Held reports whether nobody else can take the job now.
func (s Standing) Held() bool { return s.LeaseLeft > time.Millisecond }

// Standings returns those of a run's jobs that anybody has held: one job, or all if job is empty.
func (s *Store) Standings(ctx context.Context, run, job string) ([]Standing, error) {
	holder := "'', 0"
	if s.Shared() {
		holder = "worker, (extract(epoch FROM lease_left(lease)) * 1e9)::bigint"
	}
	query := "SELECT job, coalesce((SELECT max(seq) + 1 FROM records WHERE run = holders.run AND job = holders.job), 0), " + holder + " FROM holders WHERE run = ?"
	args := []any{run}
	if job != "" {
		query, args = query+" AND job = ?", append(args, job)
	}
	return readLedger(ctx, s.Ledger(), func(rows *sql.Rows) (one Standing, err error) {
		err = rows.Scan(&one.Job, &one.Records, &one.Worker, &one.LeaseLeft)
		return one, err
	}, query, args...)
}

// RunLive reports whether a process drives the run. In a fleet, some server always will.
func (s *Store) RunLive(run string) bool {
	if !s.Shared() {
		return s.Folder.RunLive(run)
	}
	stored, err := s.Run(context.Background(), run)
	return !errors.Is(err, ErrNoRun) && stored.Finished.IsZero()
}

// JobLive reports whether a process acts on the job. In doubt it says yes.
func (s *Store) JobLive(run, job string) bool {
	if !s.Shared() {
		return s.Folder.JobLive(run, job)
	}
	standings, err := s.Standings(context.Background(), run, job)
	return err != nil || len(standings) > 0 && standings[0].Held()
}

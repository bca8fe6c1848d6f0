package store

import (
	"context"
	"database/sql"
	"time"
)

// Task is a piece of a server's work. It is taken until it is finished, by one holder at a time.
type Task struct {
	// ID is refused while another task has it, finished or not.
	ID, Kind string
	// Lane orders tasks: each waits until those before it in its lane are finished.
	Lane, Payload string
	Created       time.Time
	// Attempts counts the times that it was put back with a problem, and Problem is the last.
	Attempts int
	Problem  string
}

// AddTask reports false if a task has that id already.
func (l Ledger) AddTask(ctx context.Context, task Task) (bool, error) {
	return l.write(ctx, "INSERT INTO server_tasks (id, kind, lane, payload, created, due) VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT (id) DO NOTHING",
		task.ID, task.Kind, task.Lane, task.Payload, nanos(time.Now()))
}

// Waiting reports whether a lane has a task that nobody is working on.
func (l Ledger) Waiting(ctx context.Context, lane string) (bool, error) {
	ids, err := readLedger(ctx, l, scanText, "SELECT id FROM server_tasks WHERE lane = ? AND finished = 0 AND holder = '' LIMIT 1", lane)
	return len(ids) > 0, err
}

// TakeTasks takes the oldest tasks of a kind that are due, and that nobody holds or whose lease has run out.
func (l Ledger) TakeTasks(ctx context.Context, kind, holder string, most int, lease time.Duration) (taken []Task, err error) {
	now := time.Now()
	const free = "finished = 0 AND due <= ? AND (holder = '' OR (lease < ? AND holder <> ?))"
	tasks, err := readLedger(ctx, l, func(rows *sql.Rows) (t Task, err error) {
		err = rows.Scan(&t.ID, &t.Kind, &t.Lane, &t.Payload, (*instant)(&t.Created), &t.Attempts, &t.Problem)
		return t, err
	}, `SELECT id, kind, lane, payload, created, attempts, problem FROM server_tasks AS task WHERE kind = ? AND `+free+`
		AND NOT EXISTS (SELECT 1 FROM server_tasks WHERE lane = task.lane AND number < task.number AND finished = 0)
		ORDER BY number LIMIT ?`, kind, nanos(now), nanos(now), holder, most)
	for _, task := range tasks {
		won, err := l.write(ctx, "UPDATE server_tasks SET holder = ?, lease = ? WHERE id = ? AND "+free,
			holder, nanos(now.Add(lease)), task.ID, nanos(now), nanos(now), holder)
		if err != nil {
			return taken, err
		}
		if won {
			taken = append(taken, task)
		}
	}
	return taken, err
}

// RenewTasks extends a holder's leases, and returns the ids of the tasks that it still has.
func (l Ledger) RenewTasks(ctx context.Context, holder string, lease time.Duration) ([]string, error) {
	return readLedger(ctx, l, scanText, "UPDATE server_tasks SET lease = ? WHERE finished = 0 AND holder = ? RETURNING id", nanos(time.Now().Add(lease)), holder)
}

// ReleaseTask lets a task be taken again at once.
func (l Ledger) ReleaseTask(ctx context.Context, id, holder string) error {
	_, err := l.write(ctx, "UPDATE server_tasks SET holder = '' WHERE id = ? AND holder = ? AND finished = 0", id, holder)
	return err
}

// PostponeTask puts a task back after a problem.
func (l Ledger) PostponeTask(ctx context.Context, id, holder string, due time.Time, problem string) error {
	_, err := l.write(ctx, "UPDATE server_tasks SET holder = '', due = ?, problem = ?, attempts = attempts + 1 WHERE id = ? AND holder = ? AND finished = 0",
		nanos(due), problem, id, holder)
	return err
}

// FinishTask ends a task, unless another has taken it over.
func (l Ledger) FinishTask(ctx context.Context, id, holder string) error {
	_, err := l.write(ctx, "UPDATE server_tasks SET finished = ?, payload = '' WHERE id = ? AND holder = ?", nanos(time.Now()), id, holder)
	return err
}

// DropTasks forgets the tasks that were finished before a time.
func (l Ledger) DropTasks(ctx context.Context, before time.Time) error {
	_, err := l.write(ctx, "DELETE FROM server_tasks WHERE finished > 0 AND finished < ?", nanos(before))
	return err
}

// Backlog is the unfinished tasks of one kind.
type Backlog struct {
	Kind  string `json:"kind"`
	Count int    `json:"count"`
	// Problem is what held up one of them, if anything.
	Problem string `json:"problem,omitempty"`
}

// Backlogs counts the unfinished tasks.
func (l Ledger) Backlogs(ctx context.Context) ([]Backlog, error) {
	return readLedger(ctx, l, func(rows *sql.Rows) (b Backlog, err error) {
		err = rows.Scan(&b.Kind, &b.Count, &b.Problem)
		return b, err
	}, "SELECT kind, count(*), max(problem) FROM server_tasks WHERE finished = 0 GROUP BY kind ORDER BY kind")
}

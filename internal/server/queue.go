package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/chore"
	"orchestrator/internal/store"
)

// The kinds of task. The values are stored: never change one.
const (
	runTask    = "run"
	notifyTask = "notify"
	eventTask  = "event"
	reportTask = "report"
)

const (
	lease = 20 * time.Second
	// queuePause is how soon a task that another server added, or that was put off, is noticed.
	queuePause     = 250 * time.Millisecond
	longestBackoff = 5 * time.Minute
)

// worker does the tasks of one kind.
type worker struct {
	kind string
	most int
	// patience is the age at which a failing task is dropped. Zero is never.
	patience time.Duration
	do       func(context.Context, store.Task) error
	retired  bool
}

// laterError is an error that says when to try again.
type laterError interface {
	error
	RetryAt() time.Time
}

// queue takes tasks from the ledger, and holds each until it is done.
type queue struct {
	ledger  store.Ledger
	holder  string
	log     *slog.Logger
	workers []*worker
	poked   chan struct{}

	mutex sync.Mutex
	held  map[string]heldTask
	// idleRounds counts the times that the queue held nothing, and found nothing to take.
	idleRounds int
}

type heldTask struct {
	store.Task
	letGo context.CancelFunc
}

func newQueue(ledger store.Ledger, holder string, log *slog.Logger, workers []*worker) *queue {
	return &queue{ledger: ledger, holder: holder, log: log, workers: workers, poked: make(chan struct{}, 1), held: map[string]heldTask{}}
}

// addTask adds a task unless one has its id. An empty id is made up.
func addTask[T any](ctx context.Context, ledger store.Ledger, kind, id, lane string, payload T) (bool, error) {
	text, err := json.Marshal(payload)
	if err != nil {
		return false, err
	}
	if id == "" {
		id = rand.Text()
	}
	return ledger.AddTask(ctx, store.Task{ID: kind + ":" + id, Kind: kind, Lane: kind + ":" + lane, Payload: string(text)})
}

func (q *queue) run(ctx context.Context) {
	var working conc.WaitGroup
	defer working.Wait()
	var renewed time.Time
	for told := ""; ctx.Err() == nil; {
		var err error
		if time.Since(renewed) > lease/4 {
			renewed, err = time.Now(), q.renew(ctx)
		}
		if err = errors.Join(err, q.take(ctx, &working)); err != nil && ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			q.log.Error("take tasks", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-q.poked:
		case <-time.After(queuePause):
		}
	}
}

// renew also frees what is held in our name by nobody, as after a restart, and lets go of what another has taken over.
func (q *queue) renew(ctx context.Context) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	ours, err := q.ledger.RenewTasks(ctx, q.holder, lease)
	if err != nil {
		return err
	}
	for id, task := range q.held {
		if !slices.Contains(ours, id) {
			task.letGo()
		}
	}
	for _, id := range ours {
		if _, held := q.held[id]; !held {
			err = errors.Join(err, q.ledger.ReleaseTask(ctx, id, q.holder))
		}
	}
	return err
}

func (q *queue) take(ctx context.Context, working *conc.WaitGroup) (err error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, w := range q.workers {
		room := w.most - len(q.ofKind(w.kind))
		if w.retired || room <= 0 {
			continue
		}
		tasks, failure := q.ledger.TakeTasks(ctx, w.kind, q.holder, room, lease)
		err = errors.Join(err, failure)
		for _, task := range tasks {
			// A task that was lost and is taken again may still be at work. If not, renew frees it.
			if _, busy := q.held[task.ID]; !busy {
				ctx, letGo := context.WithCancel(ctx)
				q.held[task.ID] = heldTask{task, letGo}
				working.Go(func() { q.work(ctx, w, task) })
			}
		}
	}
	if len(q.held) == 0 {
		q.idleRounds++
	}
	return err
}

func (q *queue) work(ctx context.Context, w *worker, task store.Task) {
	failure := chore.Guarded(func() error { return w.do(ctx, task) })
	lasting := context.WithoutCancel(ctx)
	var err error
	switch {
	case failure == nil:
		err = q.ledger.FinishTask(lasting, task.ID, q.holder)
	case ctx.Err() != nil:
		err = q.ledger.ReleaseTask(lasting, task.ID, q.holder)
	case w.patience > 0 && time.Since(task.Created) > w.patience:
		q.log.Error("giving up a task", "task", task.Lane, "attempts", task.Attempts+1, "error", failure)
		err = q.ledger.FinishTask(lasting, task.ID, q.holder)
	default:
		due := time.Now().Add(min(time.Second<<min(task.Attempts, 20), longestBackoff))
		if later, ok := errors.AsType[laterError](failure); ok && later.RetryAt().After(due) {
			due = later.RetryAt()
		}
		q.log.Warn("a task failed, and will be tried again", "task", task.Lane, "in", time.Until(due).Round(time.Second), "error", failure)
		err = q.ledger.PostponeTask(lasting, task.ID, q.holder, due, failure.Error())
	}
	if err != nil {
		q.log.Error("record the end of a task", "task", task.Lane, "error", err)
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.held[task.ID].letGo()
	delete(q.held, task.ID)
	poke(q.poked)
}

func (q *queue) ofKind(kind string) (tasks []heldTask) {
	for _, task := range q.held {
		if task.Kind == kind {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// holding returns the tasks of a kind that are being worked on here.
func (q *queue) holding(kind string) []heldTask {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.ofKind(kind)
}

// retire takes no more tasks of a kind, and asks those at work to let go.
func (q *queue) retire(kind string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, w := range q.workers {
		w.retired = w.retired || w.kind == kind
	}
	for _, task := range q.ofKind(kind) {
		task.letGo()
	}
}

// settle waits a while for the queue to run dry. What is left is done after the next start.
func (q *queue) settle(longest time.Duration) {
	rounds := func() int {
		q.mutex.Lock()
		defer q.mutex.Unlock()
		return q.idleRounds
	}
	before := rounds()
	poke(q.poked)
	for began := time.Now(); rounds() == before && time.Since(began) < longest; {
		time.Sleep(10 * time.Millisecond)
	}
}

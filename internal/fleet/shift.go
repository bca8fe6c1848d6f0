package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/chore"
	"orchestrator/internal/engine"
	"orchestrator/internal/result"
	"orchestrator/internal/site"
	"orchestrator/internal/store"
	"orchestrator/internal/tree"
	"orchestrator/pipelines"
)

// savePause bounds what a dying worker takes with it of SHARED_DIR, and how far logs lag.
const savePause = 500 * time.Millisecond

// wholeMarker is the file that says that a job's folders on this worker were fetched in full.
const wholeMarker = "fetched"

var errUnfit = errors.New("the job needs another worker")

// shift is a worker's turn at one job.
type shift struct {
	Order
	worker *Worker
	// aborted ends when the run is cancelled, and resigned when the job is to be left to another worker.
	aborted, resigned context.Context
	abort, resign     context.CancelFunc
	hurry             chan struct{}
	hurrying          sync.Once

	run                    *engine.Run
	holder                 *store.Holder
	private, output, shown *mirror

	// err is set once done is closed.
	done chan struct{}
	err  error
}

func (w *Worker) newShift(ctx context.Context, order Order) *shift {
	s := &shift{Order: order, worker: w, hurry: make(chan struct{}), done: make(chan struct{})}
	s.aborted, s.abort = context.WithCancel(ctx)
	s.resigned, s.resign = context.WithCancel(ctx)
	return s
}

func (s *shift) stop(how store.Stop) {
	if how >= store.Hurry {
		s.hurrying.Do(func() { close(s.hurry) })
	}
	if how >= store.Abort {
		s.abort()
	}
}

// work returns an error if the job is to be routed again.
func (s *shift) work(ctx context.Context) (err error) {
	w := s.worker
	if s.run, err = w.Engine.OpenJob(s.resigned, s.Run, s.Job); errors.Is(err, store.ErrNoRun) {
		return nil
	} else if err != nil {
		return err
	}
	holder, records, before, err := w.Engine.Store.HoldAs(s.resigned, s.Run, s.Job, w.Self.ID)
	if err != nil {
		return err
	}
	s.holder = holder
	defer holder.Close()
	defer context.AfterFunc(s.resigned, holder.Resign)()
	state := s.run.Fold(s.Job, records)
	if s.carriedOut(state) {
		return nil
	}
	if !needOf(s.run.Plan(s.Job), state).metBy(w.Self) {
		return errUnfit
	}
	stops, err := w.Engine.Store.Stops(s.resigned, s.Run)
	if err != nil {
		return err
	}
	s.stop(stops[s.Run])
	w.Log.Info("job taken", "run", s.Run, "job", s.Job, "resumed", len(records) > 0)
	if err = s.unpack(s.resigned, len(records) > 0, before == w.Self.ID); err == nil {
		err = s.carry(ctx, records)
	}
	if err == nil || holder.Confirm(ctx) != nil {
		return cmp.Or(holder.Check(ctx), err)
	}
	// Sent on, a job that no worker can start would go round for ever.
	holder.Close()
	w.Log.Error("work on a job", "run", s.Run, "job", s.Job, "error", err)
	return s.run.Dismiss(ctx, s.Job, result.Errored, fmt.Sprintf("worker %s: %v", w.Self.Name, err))
}

func (s *shift) report() {
	s.abort()
	s.resign()
	switch log := s.worker.Log.With("run", s.Run, "job", s.Job); {
	case s.err == nil:
		log.Info("job done")
	case errors.Is(s.err, result.ErrNotHolder):
		log.Warn("job left to another worker")
	case !errors.Is(s.err, store.ErrHeld):
		log.Warn("job sent back", "why", s.err)
	}
}

// unpack fetches all that the job needs. Files that this worker was the last to write are newer than their copies, and stay.
func (s *shift) unpack(ctx context.Context, begun, lastHolder bool) error {
	f, places := s.worker.Fleet, s.run.Places(s.Job)
	provided := []*mirror{f.mirror(s.Run, sourcesArea, places.Sources), f.mirror(s.Run, checkoutArea, places.Checkout)}
	for _, need := range s.run.Plan(s.Job).Needs {
		theirs := s.run.Places(need)
		provided = append(provided, f.siteOf(s.Run, need, theirs.InheritedSite).only(site.Inherited), f.mirror(s.Run, outputAreas+need, theirs.InheritedOutput))
	}
	for _, m := range provided {
		if err := m.provide(ctx); err != nil {
			return err
		}
	}
	s.private, s.output, s.shown = f.siteOf(s.Run, s.Job, places.Site), f.mirror(s.Run, outputAreas+s.Job, places.Output), f.resultsOf(s.run.Run, s.Job, places.Results)
	marker := filepath.Join(f.Engine.Store.JobDir(s.Run, s.Job), wholeMarker)
	if _, err := os.Stat(marker); err == nil && begun && lastHolder {
		return nil
	}
	err := s.clear()
	for _, m := range []*mirror{s.private, s.output, s.shown} {
		if err == nil && begun {
			err = m.pull(ctx)
		}
	}
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(marker), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o600)
}

func (s *shift) clear() error {
	return errors.Join(tree.Remove(s.worker.Engine.Store.JobDir(s.Run, s.Job)), tree.Remove(s.run.Places(s.Job).Results))
}

// carry does the job's work, and keeps the copies of its files up with it.
func (s *shift) carry(ctx context.Context, records []result.Record) error {
	w := s.worker
	working, stop := context.WithCancel(ctx)
	var saving conc.WaitGroup
	// Apart, so that a large log does not hold back SHARED_DIR.
	for _, m := range []*mirror{s.private, s.shown} {
		saving.Go(func() {
			for chore.Sleep(working, savePause) {
				_ = m.push(ctx, s.holder, true) // the next step's save reports what lasts
			}
		})
	}
	turn := engine.Shift{Holder: s.holder, Records: records, Providers: w.Self.Providers, Save: s.save, Host: func(provider pipelines.Provider) string {
		if boundToHost(provider) || slices.Contains(w.HostBound, provider.Name) {
			return w.Self.Host
		}
		return ""
	}}
	if s.Clean != nil {
		turn.Sweep = &engine.Sweep{Kept: s.Clean.Kept, Cleanup: s.Clean.cleanup()}
	}
	err := s.run.Work(s.aborted, turn, engine.Watcher{Hurry: s.hurry})
	stop()
	saving.Wait()
	if err != nil {
		return err
	}
	// The keys and SHARED_DIR of a job that holds nothing are gone here, and so they go there.
	if err := s.save(ctx); err != nil {
		return err
	}
	if state, err := s.run.State(ctx, s.Job); err != nil || state.Holding() {
		return err
	}
	return s.clear()
}

func (s *shift) save(ctx context.Context) error {
	for _, m := range []*mirror{s.private, s.output, s.shown} {
		if err := m.push(ctx, s.holder, false); err != nil {
			return err
		}
	}
	return nil
}

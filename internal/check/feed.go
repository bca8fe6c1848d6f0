package check

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/panics"

	"orchestrator/pipelines"
)

// sighting is an observation of the check at an index, and when it was reported.
type sighting struct {
	Observation
	check int
	at    time.Time
}

// feed runs an observer for each check and queues what they report. Reporting never blocks,
// so that a slow journal cannot distort what is measured.
type feed struct {
	// waiting has a value when take has something to return.
	waiting   chan struct{}
	cancel    context.CancelFunc
	observers conc.WaitGroup

	mutex sync.Mutex
	queue []sighting
}

func startFeed(ctx context.Context, checks []pipelines.Check, use Use, observe Observer) *feed {
	ctx, cancel := context.WithCancel(ctx)
	f := &feed{waiting: make(chan struct{}, 1), cancel: cancel}
	for index, check := range checks {
		report := func(seen Observation) { f.add(index, seen) }
		f.observers.Go(func() {
			if crash := panics.Try(func() { observe(ctx, check, use, report) }); crash != nil {
				report(Observation{Blind: fmt.Sprintf("internal error: %v", crash.Value), Mistake: true})
			}
		})
	}
	return f
}

func (f *feed) add(check int, seen Observation) {
	f.mutex.Lock()
	now := time.Now()
	if seen.Began.IsZero() {
		seen.Began = now
	}
	f.queue = append(f.queue, sighting{Observation: seen, check: check, at: now})
	f.mutex.Unlock()
	signal(f.waiting)
}

func (f *feed) take() []sighting {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	queue := f.queue
	f.queue = nil
	return queue
}

func (f *feed) stop() {
	f.cancel()
	f.observers.Wait()
}

// signal leaves a value in a channel of capacity one, unless one is there.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func unskipped(checks []pipelines.Check) []pipelines.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c pipelines.Check) bool { return c.Skip != "" })
}

package standalone

import (
	"context"
	"sync"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/check"
	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

// Monitors is a set of running monitors.
type Monitors struct {
	cancel   context.CancelFunc
	running  conc.WaitGroup
	verdicts []result.Monitor
	// looked gets a value when a check reports for the first time.
	looked chan struct{}
}

// StartMonitors starts monitors that run until Stop. Narrate is told of each span, one at a time,
// when it opens and when it closes.
func StartMonitors(monitors []pipelines.Monitor, observe check.Observer, when string, narrate func(result.Span)) *Monitors {
	checks := 0
	for _, c := range (&pipelines.Job{Monitors: monitors}).Checks() {
		if c.Skip == "" {
			checks++
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := &Monitors{cancel: cancel, verdicts: make([]result.Monitor, len(monitors)), looked: make(chan struct{}, checks)}
	announcing := func(ctx context.Context, c pipelines.Check, use check.Use, report func(check.Observation)) {
		announce := sync.OnceFunc(func() { m.looked <- struct{}{} })
		defer announce()
		observe(ctx, c, use, func(seen check.Observation) {
			report(seen)
			announce()
		})
	}
	var turn sync.Mutex
	for i, monitor := range monitors {
		m.running.Go(func() {
			var closed []result.Span
			check.Watch(ctx, monitor, announcing, func() string { return when }, func(span result.Span) {
				if !span.To.IsZero() {
					closed = append(closed, span)
				}
				turn.Lock()
				defer turn.Unlock()
				narrate(span)
			})
			m.verdicts[i] = check.Judge(monitor, closed)
		})
	}
	return m
}

// AwaitFirstLook waits until every check has reported, so that nothing done afterwards goes unseen.
// It returns false if the context ends first.
func (m *Monitors) AwaitFirstLook(ctx context.Context) bool {
	for range cap(m.looked) {
		select {
		case <-m.looked:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Stop ends the monitors and returns their verdicts.
func (m *Monitors) Stop() []result.Monitor {
	m.cancel()
	m.running.Wait()
	return m.verdicts
}

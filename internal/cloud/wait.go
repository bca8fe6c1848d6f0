package cloud

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sourcegraph/conc/pool"

	"orchestrator/providers"
)

// How long things may take before a call gives up on them.
const (
	// Visible is for a new resource to show in every answer.
	Visible = 2 * time.Minute
	// Settled is for a machine or a load balancer to reach a state.
	Settled = 15 * time.Minute
)

// callsAtOnce keeps a large cluster from spending the account's rate limit in one burst.
const callsAtOnce = 64

// Backoff yields pauses that grow by half each time, spread so that many waiters do not ask in step.
type Backoff struct{ Next, Longest time.Duration }

// Sleep waits for the next pause.
func (b *Backoff) Sleep(ctx context.Context) error {
	pause := b.Next - rand.N(b.Next/4+1)
	b.Next = min(b.Next*3/2, b.Longest)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

func polling() Backoff { return Backoff{Next: 200 * time.Millisecond, Longest: 10 * time.Second} }

// Until asks until done is true or fails. What reads well after "waiting for".
func Until(ctx context.Context, limit time.Duration, what string, done func() (bool, error)) error {
	backoff, deadline := polling(), time.Now().Add(limit)
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return providers.Errorf(providers.Transient, "gave up after %s of waiting for %s", limit, what)
		}
		if err := backoff.Sleep(ctx); err != nil {
			return providers.Errorf(providers.Transient, "waiting for %s: %w", what, err)
		}
	}
}

// Each acts on many items at once, and lets every call finish, so that none is left in flight.
// It returns the one error that decides what to do next.
func Each[T any](items []T, act func(T) error) error {
	failures := make([]error, len(items))
	calls := pool.New().WithMaxGoroutines(callsAtOnce)
	for i, item := range items {
		calls.Go(func() { failures[i] = act(item) })
	}
	calls.Wait()
	for _, class := range []providers.Class{providers.Invalid, providers.Fatal, providers.Transient, providers.NoCapacity} {
		for _, err := range failures {
			if providers.ClassOf(err) == class {
				return err
			}
		}
	}
	return errors.Join(failures...)
}

// All runs different calls at once, as Each does.
func All(calls ...func() error) error {
	return Each(calls, func(call func() error) error { return call() })
}

// Turns lets one call at a time change each cluster. The zero value is ready.
type Turns struct{ clusters sync.Map }

// Take waits for the cluster's turn, and returns the function that ends it.
func (t *Turns) Take(ctx context.Context, stamp providers.Stamp) (func(), error) {
	if stamp.Owner == "" || stamp.Cluster == "" {
		return nil, providers.Errorf(providers.Invalid, "the stamp lacks an owner or a cluster id")
	}
	entry, _ := t.clusters.LoadOrStore(stamp.Owner+"/"+stamp.Cluster, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, providers.Errorf(providers.Transient, "waiting for another call on cluster %s: %w", stamp.Cluster, context.Cause(ctx))
	}
}

package providers

import (
	"context"
	"sync"
)

// makers tracks the calls that are making resources. The host stops waiting for a call that it
// cancels, so without this its Destroy could overtake a Create, whose last resource would leak.
type makers struct {
	mutex sync.Mutex
	calls map[*maker]struct{}
}

type maker struct {
	stamp  Stamp
	cancel context.CancelFunc
	done   chan struct{}
}

func (m *makers) run(ctx context.Context, stamp Stamp, work func(context.Context) (Cluster, error)) (Cluster, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call := &maker{stamp, cancel, make(chan struct{})}
	m.mutex.Lock()
	if m.calls == nil {
		m.calls = map[*maker]struct{}{}
	}
	m.calls[call] = struct{}{}
	m.mutex.Unlock()
	defer func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		delete(m.calls, call)
		close(call.done)
	}()
	if err := ctx.Err(); err != nil {
		return Cluster{}, err
	}
	return work(ctx)
}

// stop cancels a cluster's calls and waits until they have returned.
func (m *makers) stop(ctx context.Context, stamp Stamp) error {
	var stopping []*maker
	m.mutex.Lock()
	for call := range m.calls {
		if call.stamp.Owner == stamp.Owner && call.stamp.Cluster == stamp.Cluster {
			call.cancel()
			stopping = append(stopping, call)
		}
	}
	m.mutex.Unlock()
	for _, call := range stopping {
		select {
		case <-call.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

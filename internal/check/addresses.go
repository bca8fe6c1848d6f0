package check

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/iter"
)

// headStart is how long an address has to answer before the next is tried beside it.
const headStart = 250 * time.Millisecond

// try makes one attempt on one address, and returns why it failed, or nothing.
type try func(ctx context.Context, address string) (failure string)

// tryAll returns a problem for each address that fails.
func tryAll(ctx context.Context, addresses []string, attempt try) []Problem {
	problems := iter.Mapper[string, Problem]{MaxGoroutines: len(addresses)}.Map(addresses, func(address *string) Problem {
		return Problem{Object: *address, Message: attempt(ctx, *address)}
	})
	return slices.DeleteFunc(problems, func(p Problem) bool { return p.Message == "" })
}

// rotation chooses among addresses as a round-robin client does: it stays with one that works.
type rotation struct{ preferred atomic.Int64 }

// tryAny returns nothing as soon as one address works, or why each failed.
func (r *rotation) tryAny(ctx context.Context, addresses []string, attempt try) (failure string) {
	if len(addresses) == 1 {
		return attempt(ctx, addresses[0])
	}
	stagger := headStart
	if deadline, ok := ctx.Deadline(); ok {
		stagger = min(stagger, time.Until(deadline)/time.Duration(2*len(addresses)))
	}
	var tries conc.WaitGroup
	defer tries.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	failures := make([]string, len(addresses))
	finished := make(chan int, len(addresses))
	first := int(r.preferred.Load())
	for started, ended := 0, 0; ended < len(addresses); {
		var next <-chan time.Time
		if started < len(addresses) {
			index := (first + started) % len(addresses)
			started++
			next = time.After(stagger)
			tries.Go(func() {
				defer func() { finished <- index }()
				failures[index] = attempt(ctx, addresses[index])
			})
		}
		select {
		case <-next:
		case index := <-finished:
			if ended++; failures[index] == "" {
				r.preferred.Store(int64(index))
				return ""
			}
			failures[index] = addresses[index] + ": " + failures[index]
		}
	}
	return firstFew(failures, 5)
}

// Package chore runs the background work of a process that must outlast that work's failures.
package chore

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sourcegraph/conc/panics"
)

// Guarded turns a panic into an error, so that it ends only one piece of work.
func Guarded(work func() error) (err error) {
	if caught := panics.Try(func() { err = work() }); caught != nil {
		return fmt.Errorf("internal error, please report it: %v", caught.Value)
	}
	return err
}

// Sleep reports whether the whole time passed.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}

// Repeat does work now, and again after each pause or poke. It logs an error once, not each time that it recurs.
func Repeat(ctx context.Context, log *slog.Logger, doing string, pause time.Duration, poked <-chan struct{}, work func(context.Context) error) {
	for told := ""; ctx.Err() == nil; {
		if err := Guarded(func() error { return work(ctx) }); err == nil {
			told = ""
		} else if ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			log.Error(doing, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-poked:
		case <-time.After(pause):
		}
	}
}

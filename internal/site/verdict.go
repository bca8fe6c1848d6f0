package site

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"orchestrator/internal/result"
)

const longestReason = 400

// failure is an error for which the thing under test is to blame. Any other is the infrastructure's.
type failure struct{ error }

// verdict is an outcome that can only get worse.
type verdict struct{ outcome result.Step }

// worsen keeps the reasons of the worst status: "exit code 1; 2 tests failed: a, b".
func (v *verdict) worsen(status result.Status, reason string) {
	switch {
	case result.Worse(v.outcome.Status, status) != v.outcome.Status:
		v.outcome.Status, v.outcome.Reason = status, reason
	case status == result.Failed && v.outcome.Status == status && !strings.Contains(v.outcome.Reason, reason):
		v.outcome.Reason += "; " + reason
	}
}

func (v *verdict) blame(err error) {
	if _, failed := errors.AsType[failure](err); failed {
		v.worsen(result.Failed, err.Error())
	} else if err != nil {
		v.worsen(result.Errored, err.Error())
	}
}

func (v *verdict) abort(ctx context.Context) {
	v.worsen(result.Aborted, "stopped: "+context.Cause(ctx).Error())
}

// cannotStart blames an error, unless it only came of the context's end.
func (v *verdict) cannotStart(ctx context.Context, err error) {
	if ctx.Err() != nil {
		v.abort(ctx)
	}
	v.blame(err)
}

// oneLine shortens text that is already masked: a secret cut in two would no longer be found.
func oneLine(text string) string {
	text = strings.Join(strings.Fields(strings.ReplaceAll(result.Plain(text), "\n", "; ")), " ")
	if len(text) > longestReason {
		return strings.ToValidUTF8(text[:longestReason], "") + "..."
	}
	return text
}

// someOf names the first few of a number of things.
func someOf(names []string, total int) string {
	shown := min(len(names), 3)
	text := strings.Join(names[:shown], ", ")
	if total > shown {
		return fmt.Sprintf("%s and %d more", text, total-shown)
	}
	return text
}

func signalName(number int) string {
	if name := unix.SignalName(syscall.Signal(number)); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", number)
}

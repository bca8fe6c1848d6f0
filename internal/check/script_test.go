package check_test

import (
	"context"
	"time"

	"orchestrator/internal/check"
	"orchestrator/pipelines"
)

const (
	ms = time.Millisecond
	s  = time.Second
)

// world says how an attempt on a check ends, given the time since the test began.
type world func(ctx context.Context, name string, now time.Duration) check.Observation

func polling(overlap bool, answer world) check.Observer {
	start := time.Now()
	return func(ctx context.Context, c pipelines.Check, _ check.Use, report func(check.Observation)) {
		check.Poll(ctx, c, overlap, func(ctx context.Context) check.Observation { return answer(ctx, c.Name, time.Since(start)) }, report)
	}
}

func healthy(context.Context, string, time.Duration) check.Observation { return check.Observation{} }

func bad(object, message string) check.Observation {
	return check.Observation{Problems: []check.Problem{{Object: object, Message: message}}}
}

func hang(ctx context.Context) check.Observation {
	<-ctx.Done()
	return bad("", "no answer")
}

func checks(interval time.Duration, names ...string) []pipelines.Check {
	var made []pipelines.Check
	for _, name := range names {
		made = append(made, pipelines.Check{Name: name, Interval: pipelines.Duration(interval), Timeout: pipelines.Duration(5 * s)})
	}
	return made
}

func between(now, from, to time.Duration) bool { return from <= now && now < to }

// Package check turns observations over time into verdicts: a gate waits for them to hold,
// and a monitor records when they did not.
package check

import (
	"context"
	"time"

	"orchestrator/pipelines"
)

// Use is what a check is observed for. Some checks judge differently for each.
type Use int

// The uses of a check.
const (
	ForGate Use = iota
	ForMonitor
)

// Problem is one reason why a check does not hold.
type Problem struct {
	// Object is the address, node or resource at fault. It may be empty.
	Object string
	// Condition is set for a Kubernetes condition, such as "Available=False".
	Condition string
	Reason    string
	Message   string
}

// Observation is the whole state of a check at one time. With no problems, and not blind, it holds.
type Observation struct {
	// Began is when the attempt began, or when the change was seen.
	Began    time.Time
	Problems []Problem
	// Blind says why the check could not look.
	Blind string
}

// Observer reports a check's state, one observation at a time, until the context ends.
type Observer func(ctx context.Context, check pipelines.Check, use Use, report func(Observation))

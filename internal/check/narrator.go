package check

import (
	"fmt"
	"slices"
	"time"

	"orchestrator/internal/result"
)

const (
	// An allowance holds this many lines, and gains one each lineSpacing.
	lineBurst   = 10
	lineSpacing = 15 * time.Second
	// settling is how long changes among the blockers are gathered into one line.
	settling = time.Second
)

// allowance limits how often something is said. It is when the lines so far will have been earned.
type allowance struct{ paid time.Time }

func (a allowance) next() time.Time { return a.paid.Add(-(lineBurst - 1) * lineSpacing) }

func (a *allowance) spend(now time.Time) { a.paid = later(a.paid, now).Add(lineSpacing) }

// narrator tells the user how a gate's state changes, without flooding the log.
type narrator struct {
	say func(string)
	// changes, resets and line are what has been told, and spoke is when.
	changes, resets int
	line            string
	spoke           time.Time
	// Blockers that keep changing must not use up the lines about the window.
	forWindow, forBlockers allowance
}

// narrate says what is new. If it has to hold something back, it returns when to call it again.
func (n *narrator) narrate(w *window, now time.Time) (again time.Time) {
	if n.say == nil || n.line != "" && n.changes == w.changes {
		return time.Time{}
	}
	restarts, holding := w.resets-n.resets, !w.start.IsZero()
	lines, allowed := &n.forWindow, n.forWindow.next()
	if restarts == 0 && !holding {
		lines, allowed = &n.forBlockers, later(n.forBlockers.next(), n.spoke.Add(settling))
		if slices.ContainsFunc(w.checks, func(c gateCheck) bool { return !c.seen }) {
			allowed = later(allowed, w.began.Add(settling))
		}
	}
	if now.Before(allowed) {
		return allowed
	}

	line := "all checks hold, and must keep holding for " + rounded(w.length)
	if !holding {
		line = waitingFor(w.blockers(now))
	}
	if restarts > 0 {
		how := "after " + rounded(w.lastReset.held)
		if restarts > 1 {
			how = times(restarts) + ", last " + how
		}
		n.say(fmt.Sprintf("window restarted %s: %s", how, describeAll(w.lastReset.by)))
		n.line = waitingFor(w.lastReset.by)
	}
	if restarts > 0 || line != n.line {
		lines.spend(now)
		n.spoke = now
	}
	if line != n.line {
		n.say(line)
	}
	n.changes, n.resets, n.line = w.changes, w.resets, line
	return time.Time{}
}

// waitingFor puts the checks that have not answered last: they have the least to say.
func waitingFor(blockers []result.Blocker) string {
	answered := slices.DeleteFunc(slices.Clone(blockers), func(b result.Blocker) bool { return b.Message == noAnswerYet })
	silent := slices.DeleteFunc(slices.Clone(blockers), func(b result.Blocker) bool { return b.Message != noAnswerYet })
	return "waiting for " + describeAll(append(answered, silent...))
}

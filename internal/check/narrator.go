package check

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A gate may say this many things in quick succession, and then one each lineSpacing.
	lineBurst   = 10
	lineSpacing = 15 * time.Second
	// firstAnswers is how long the first line waits for checks that have not answered.
	firstAnswers = time.Second
)

// narrator tells the user how a gate's state changes, without flooding the log.
type narrator struct {
	say func(string)
	// changes, resets and line are what has been told.
	changes, resets int
	line            string
	spoke           bool
	// paid is when the lines said so far will have been earned.
	paid time.Time
}

// narrate says what is new. If it has to hold something back, it returns when to call it again.
func (n *narrator) narrate(w *window, now time.Time) (again time.Time) {
	if n.say == nil || n.spoke && n.changes == w.changes {
		return time.Time{}
	}
	allowed := n.paid.Add(-(lineBurst - 1) * lineSpacing)
	if !n.spoke && slices.ContainsFunc(w.checks, func(c gateCheck) bool { return !c.seen }) {
		allowed = w.began.Add(firstAnswers)
	}
	if now.Before(allowed) {
		return allowed
	}

	var line string
	if w.start.IsZero() {
		line = "waiting for " + describeAll(w.blockers(now))
	} else {
		line = "all checks hold, and must keep holding for " + rounded(w.length)
	}
	restarts := w.resets - n.resets
	if restarts > 0 {
		how := "after " + rounded(w.lastReset.held)
		if restarts > 1 {
			how = times(restarts) + ", last " + how
		}
		n.say(fmt.Sprintf("window restarted %s: %s", how, describeAll(w.lastReset.by)))
	}
	if restarts > 0 || line != n.line {
		n.paid = later(n.paid, now).Add(lineSpacing)
		if justSaid := restarts > 0 && line == "waiting for "+describeAll(w.lastReset.by); !justSaid {
			n.say(line)
		}
	}
	n.changes, n.resets, n.line, n.spoke = w.changes, w.resets, line, true
	return time.Time{}
}

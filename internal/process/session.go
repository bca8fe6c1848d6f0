package process

// Session identifies a session that this program started, in a form that can be stored.
// An id may be used again once its session is empty, so the session is only taken as ours while
// it holds a process that started between From and Until, or one that bears the marker.
type Session struct {
	ID   int    `json:"id"`
	Boot string `json:"boot"`
	// From and Until are times on the clock by which the kernel dates processes.
	From  uint64 `json:"from"`
	Until uint64 `json:"until"`
}

// SessionOf describes the session that a child leads. Call it before waiting for the child.
func SessionOf(leader int) Session {
	status, _ := inspect(leader)
	return Session{ID: leader, Boot: bootID(), From: status.started, Until: status.started}
}

// Extended returns the session as known to be ours until now.
// Call it while the leader lives, or as soon as it has been waited for.
func (s Session) Extended() Session {
	s.Until = max(s.Until, clock())
	return s
}

func (s Session) spans(started uint64) bool {
	return s.From != 0 && s.From <= started && started <= s.Until
}

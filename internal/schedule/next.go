package schedule

import "time"

// Interval returns the time between runs, and whether it counts from the last run's finish and
// not its start. It is zero for a schedule that follows the calendar.
func (s Schedule) Interval() (every time.Duration, fromFinish bool) { return s.every, s.fromFinish }

// Next returns the first slot after a time, or the zero time if none ever comes.
// For an interval, pass the last run's start or finish.
//
// Each reading of the zone's clock is one slot. A reading that a clock change repeats fires the
// first time; those that it skips fire once, at the change.
func (s Schedule) Next(after time.Time) time.Time {
	if s.calendar == nil {
		return after.Add(s.every)
	}
	for reading := readingAt(after.In(s.zone)); ; {
		next := s.calendar.Next(reading)
		if next.IsZero() {
			// The parser looks five years ahead, and a 29th of February can be eight away.
			if next = s.calendar.Next(reading.AddDate(4, 0, 0)); next.IsZero() {
				return next
			}
		}
		if slot := s.firstInstant(next); slot.After(after) {
			return slot
		}
		reading = next
	}
}

// readingAt returns what the clock shows, as a time in UTC, where no hour is skipped or repeated.
func readingAt(instant time.Time) time.Time {
	_, offset := instant.Zone()
	return instant.UTC().Add(time.Duration(offset) * time.Second)
}

// firstInstant returns the first instant at which the zone's clock shows a reading or a later one.
func (s Schedule) firstInstant(reading time.Time) time.Time {
	// No zone is a day away from UTC, so the answer is not before this.
	instant := reading.Add(-24 * time.Hour).In(s.zone)
	for {
		_, change := instant.ZoneBounds()
		slot := instant.Add(max(0, reading.Sub(readingAt(instant))))
		if !change.After(instant) || slot.Before(change) {
			return slot
		}
		instant = change
	}
}

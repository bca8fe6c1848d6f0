package check

import (
	"regexp"
	"slices"
	"time"

	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

type allow struct {
	pipelines.Allow
	// pattern is nil if Match does not compile, which a plan rules out. It then excuses nothing.
	pattern *regexp.Regexp
}

func compileAllows(blocks []pipelines.Allow) []allow {
	allows := make([]allow, len(blocks))
	for i, block := range blocks {
		pattern, _ := regexp.Compile(block.Match)
		allows[i] = allow{block, pattern}
	}
	return allows
}

// SpanText is the line that an allow matches: "CHECK OBJECT CONDITION REASON: MESSAGE".
func SpanText(span result.Span) string {
	return oneLine(join(": ", join(" ", span.Check, span.Object, span.Condition, span.Reason), span.Message))
}

func (a allow) matches(span result.Span) bool {
	return a.pattern != nil && a.pattern.MatchString(SpanText(span))
}

// objection says why the allow does not excuse a span that it matches, or nothing if it does.
// The outage is the span together with those that it touches.
func (a allow) objection(span result.Span, outage time.Duration) string {
	switch {
	case !span.From.Before(a.Expires):
		return "expired on " + a.Expires.Add(-time.Nanosecond).UTC().Format(time.DateOnly)
	case len(a.When) > 0 && !slices.Contains(a.When, span.When):
		return "applies only " + firstFew(a.When, len(a.When))
	case a.Longest > 0 && outage > a.Longest.Std():
		return "excuses no more than " + a.Longest.String()
	}
	return ""
}

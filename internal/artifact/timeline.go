package artifact

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"orchestrator/internal/result"
)

// Timeline is the content of an e2e-timelines_spyglass_*.json file.
type Timeline struct {
	Items []Interval `json:"items"`
}

// Interval is one bar of a timeline.
type Interval struct {
	Level   string    `json:"level"`
	Source  string    `json:"source"`
	Display bool      `json:"display"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Locator Locator   `json:"locator"`
	Message Message   `json:"message"`
}

// Locator names an interval's row.
type Locator struct {
	Type string            `json:"type"`
	Keys map[string]string `json:"keys"`
}

// Message says what happened in an interval.
type Message struct {
	Reason       string            `json:"reason"`
	HumanMessage string            `json:"humanMessage"`
	Annotations  map[string]string `json:"annotations"`
}

// The sources that OpenShift's dashboards know.
const (
	SourceDisruption    = "Disruption"
	SourceOperatorState = "OperatorState"
)

func timelineName(job result.Job) string {
	return "e2e-timelines_spyglass_" + firstTime(job.Started, job.Finished).UTC().Format("20060102-150405") + ".json"
}

func timelineOf(job result.Job) Timeline {
	items := []Interval{}
	add := func(kind, name string, status result.Status, reason string, from, to time.Time) {
		if from.IsZero() || status == result.Skipped {
			return
		}
		item := Interval{
			Level: "Info", Source: "Orchestrator" + kind, From: from, To: to,
			Locator: Locator{kind, map[string]string{strings.ToLower(kind): name}},
			Message: Message{string(status), cmp.Or(reason, name), map[string]string{}},
		}
		if status.Bad() {
			item.Level = "Error"
		}
		items = append(items, item)
	}
	for _, period := range job.Stages {
		add("Stage", string(period.Stage), "", "", period.Started, period.Finished)
	}
	for _, step := range job.Steps {
		add("Step", step.String(), step.Status, step.Reason, step.Started, step.Finished)
	}
	for _, gate := range job.Gates {
		add("Gate", gate.Name, gate.Status, gate.Reason, gate.Started, gate.Finished)
	}
	for _, monitor := range job.Monitors {
		for _, span := range monitor.Spans {
			items = append(items, intervalOf(span))
		}
	}
	for i, item := range items {
		items[i].Display, items[i].From, items[i].To = true, item.From.UTC(), firstTime(item.To, job.Finished).UTC()
	}
	slices.SortStableFunc(items, func(a, b Interval) int { return a.From.Compare(b.From) })
	return Timeline{items}
}

func intervalOf(span result.Span) Interval {
	item := Interval{
		Level: "Error", From: span.From, To: span.To,
		Message: Message{span.Reason, span.Message, map[string]string{"monitor": span.Monitor}},
	}
	if span.AllowedBy != "" {
		item.Level, item.Message.Annotations["allowed-by"] = "Warning", span.AllowedBy
	}
	switch condition, status, _ := strings.Cut(span.Condition, "="); {
	case span.Blind:
		item.Level, item.Source = "Warning", "OrchestratorBlind"
		item.Locator = Locator{"Monitor", map[string]string{"monitor": span.Monitor, "check": span.Check}}
	case condition != "":
		item.Source = SourceOperatorState
		item.Locator = Locator{"ClusterOperator", map[string]string{"clusteroperator": span.Object}}
		item.Message.Annotations["condition"], item.Message.Annotations["status"] = condition, status
		item.Message.Annotations["reason"] = span.Reason
	default:
		item.Source, item.Message.Reason = SourceDisruption, "DisruptionBegan"
		item.Message.Annotations["reason"] = item.Message.Reason
		item.Locator = Locator{"Disruption", map[string]string{
			"backend-disruption-name": span.Monitor, "disruption": strings.TrimSpace(span.Check + " " + span.Object),
		}}
	}
	return item
}

package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"orchestrator/pipelines"
)

// Shortage is a provider of which the schedules will ask more than it has.
type Shortage struct {
	Provider string `json:"provider"`
	Capacity int    `json:"capacity"`
	// Peak is the most clusters asked for at once: first at Time, by Jobs.
	Peak int       `json:"peak"`
	Time time.Time `json:"time"`
	Jobs []string  `json:"jobs"`
	// Waits counts the runs of jobs that will find no room.
	Waits int `json:"waits"`
}

// hold is one job's use of a cluster.
type hold struct {
	job        *pipelines.Job
	begin, end time.Time
}

// Shortages returns the providers that the forecast outgrows. A job with no past holds its cluster for an instant.
func (f Forecast) Shortages(plan *pipelines.Plan, past map[string]Past) []Shortage {
	held := map[string][]hold{}
	found := map[string]Shortage{}
	for _, next := range f.holds(newSpans(plan, past)) {
		providers := next.job.Cluster.Providers
		roomy := slices.IndexFunc(providers, func(p pipelines.Provider) bool {
			held[p.Name] = slices.DeleteFunc(held[p.Name], func(h hold) bool { return !h.end.After(next.begin) })
			return p.Capacity == 0 || len(held[p.Name]) < p.Capacity
		})
		provider := providers[max(roomy, 0)]
		if provider.Capacity == 0 {
			continue
		}
		if held[provider.Name] = append(held[provider.Name], next); roomy >= 0 {
			continue
		}
		shortage := found[provider.Name]
		shortage.Provider, shortage.Capacity = provider.Name, provider.Capacity
		if shortage.Waits++; len(held[provider.Name]) > shortage.Peak {
			shortage.Peak, shortage.Time, shortage.Jobs = len(held[provider.Name]), next.begin, shortage.Jobs[:0]
			for _, h := range held[provider.Name] {
				shortage.Jobs = append(shortage.Jobs, h.job.Name)
			}
		}
		found[provider.Name] = shortage
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Shortage) int { return cmp.Compare(a.Provider, b.Provider) })
}

// holds returns them in the order in which they begin. Jobs that are due together share one run of what they need.
func (f Forecast) holds(spans spans) (holds []hold) {
	var slot time.Time
	inRun := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		if inRun[name] {
			return
		}
		inRun[name] = true
		job := spans.jobs[name]
		for _, needed := range job.Needs {
			add(needed)
		}
		if begin := slot.Add(spans.begin(name)); job.Cluster != nil {
			holds = append(holds, hold{job, begin, begin.Add(max(spans.past[name].Usual, time.Nanosecond))})
		}
	}
	for _, run := range f.Runs {
		if !run.Time.Equal(slot) {
			slot = run.Time
			clear(inRun)
		}
		if !run.Overlaps {
			add(run.Job)
		}
	}
	slices.SortStableFunc(holds, func(a, b hold) int { return a.begin.Compare(b.begin) })
	return holds
}

package pipelines

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Select returns a plan of the jobs that match any pattern, with all that they need.
// A pattern is a glob over a job's name or its block's label, or KEY=GLOB over its labels.
// No patterns choose every job. A pattern that matches none is an error.
func (p *Plan) Select(patterns ...string) (*Plan, error) {
	if len(patterns) == 0 {
		return p, nil
	}
	var names []string
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("%q is not a glob: use *, ? and [a-z]", pattern)
		}
		before := len(names)
		for i := range p.Jobs {
			if p.Jobs[i].matches(pattern) {
				names = append(names, p.Jobs[i].Name)
			}
		}
		if len(names) == before {
			return nil, fmt.Errorf("no job matches %q: %s", pattern, p.someNames())
		}
	}
	return p.Only(names), nil
}

// Only returns a plan of the jobs with these full names and all that they need, in this plan's order.
func (p *Plan) Only(names []string) *Plan {
	needs := make(map[string][]string, len(p.Jobs))
	for i := range p.Jobs {
		needs[p.Jobs[i].Name] = p.Jobs[i].Needs
	}
	chosen, followed := map[string]bool{}, map[needsKey]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		chosen[queue[0]] = true
		if next := needs[queue[0]]; !followed[keyOf(next)] {
			followed[keyOf(next)] = true
			queue = append(queue, next...)
		}
	}
	plan := *p
	plan.Jobs = make([]Job, 0, len(chosen))
	for i := range p.Jobs {
		if chosen[p.Jobs[i].Name] {
			plan.Jobs = append(plan.Jobs, p.Jobs[i])
		}
	}
	return &plan
}

func (j *Job) matches(pattern string) bool {
	match := func(glob, text string) bool {
		// A label's value may hold slashes, which path.Match would not let a star cross.
		ok, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(text, "/", "\x00"))
		return ok
	}
	if key, glob, ok := strings.Cut(pattern, "="); ok {
		value, has := j.Labels[key]
		return has && match(glob, value)
	}
	return match(pattern, j.Name) || match(pattern, j.Label)
}

func (p *Plan) someNames() string {
	const shown = 10
	if len(p.Jobs) == 0 {
		return "the pipeline has none"
	}
	var names []string
	for _, job := range p.Jobs[:min(shown, len(p.Jobs))] {
		names = append(names, job.Name)
	}
	text := "the jobs are " + strings.Join(names, ", ")
	if more := len(p.Jobs) - shown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"orchestrator/pipelines"
)

// writePlanJSON writes one job at a time, so that a large plan is never held as text.
func writePlanJSON(to io.Writer, plan *pipelines.Plan) error {
	var text bytes.Buffer
	frame := *plan
	frame.Jobs = []pipelines.Job{}
	if err := printJSON(&text, frame); err != nil {
		return err
	}
	head, tail, _ := strings.Cut(text.String(), "[]")
	out := bufio.NewWriterSize(to, 1<<16) // Flush reports the first error
	_, _ = out.WriteString(head + "[")
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("    ", "  ")
	needs, separator := newNeedsShortener(plan), ""
	for _, job := range plan.Jobs {
		job.Needs = needs.shorten(job.Needs)
		text.Reset()
		if err := encoder.Encode(&job); err != nil {
			return err
		}
		_, _ = out.WriteString(separator + "\n    ")
		_, _ = out.Write(bytes.TrimSpace(text.Bytes()))
		separator = ","
	}
	_, _ = out.WriteString("\n  ]" + tail)
	return out.Flush()
}

// maxListedNeeds is the largest matrix whose jobs are each named where all of them are needed.
// Without it, one matrix that needs another would print their product.
const maxListedNeeds = 50

// needsShortener knows each large matrix by the name of its first job.
type needsShortener map[string][]pipelines.Job

func newNeedsShortener(plan *pipelines.Plan) needsShortener {
	matrices := needsShortener{}
	for from, to := 0, 0; from < len(plan.Jobs); from = to {
		for to < len(plan.Jobs) && plan.Jobs[to].Label == plan.Jobs[from].Label {
			to++
		}
		if to-from > maxListedNeeds {
			matrices[plan.Jobs[from].Name] = plan.Jobs[from:to]
		}
	}
	return matrices
}

// shorten puts a large matrix's label in place of all its jobs. Needs are in the plan's order.
func (s needsShortener) shorten(needs []string) []string {
	var short []string
	for len(needs) > 0 {
		name, size := needs[0], 1
		if jobs := s[name]; jobs != nil && len(jobs) <= len(needs) && needs[len(jobs)-1] == jobs[len(jobs)-1].Name {
			name, size = jobs[0].Label, len(jobs)
		}
		short, needs = append(short, name), needs[size:]
	}
	return short
}

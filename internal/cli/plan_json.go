package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"orchestrator/pipelines"
)

// writePlanJSON writes one job a line, so that a large plan is never held as text.
func writePlanJSON(to io.Writer, plan *pipelines.Plan) error {
	out := bufio.NewWriterSize(to, 1<<16)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	needs := newNeedsShortener(plan)
	fmt.Fprintf(out, "{\"format\": %d, \"jobs\": [\n", plan.Format)
	for i, job := range plan.Jobs {
		if i > 0 {
			out.WriteByte(',')
		}
		job.Needs = needs.shorten(job.Needs)
		if err := encoder.Encode(&job); err != nil {
			return err
		}
	}
	out.WriteString(`], "providers": `)
	if err := encoder.Encode(append([]pipelines.Provider{}, plan.Providers...)); err != nil {
		return err
	}
	out.WriteString(`, "secrets": `)
	if err := encoder.Encode(append([]pipelines.Secret{}, plan.Secrets...)); err != nil {
		return err
	}
	out.WriteString("}\n")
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

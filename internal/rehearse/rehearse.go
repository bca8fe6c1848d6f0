// Package rehearse compares two plans: which jobs a change affects, why, and which of them to run.
package rehearse

import (
	"path/filepath"
	"slices"

	"orchestrator/pipelines"
)

// DefaultLimit is how many affected jobs are run unless more are asked for.
const DefaultLimit = 10

// Job is a job that a change affects.
type Job struct {
	Name     string   `json:"name"`
	Provider string   `json:"provider,omitempty"`
	Arch     string   `json:"arch,omitempty"`
	Reasons  []string `json:"reasons"`
	Selected bool     `json:"selected"`

	planned *pipelines.Job
}

// Affected returns the jobs of head that are new or have another fingerprint, in head's order.
// base is nil if it could not be planned.
func Affected(base, head *pipelines.Plan) []Job {
	before := byName(base)
	differ := differ{needs: map[[2]*string]bool{}}
	jobs := []Job{}
	for i := range head.Jobs {
		planned := &head.Jobs[i]
		job := Job{Name: planned.Name, planned: planned}
		switch old := before[planned.Name]; {
		case base == nil:
			job.Reasons = []string{"the base has no plan to compare with"}
		case old == nil:
			job.Reasons = []string{"new job"}
		case old.Fingerprint == planned.Fingerprint:
			continue
		default:
			job.Reasons = differ.jobs(old, planned)
		}
		if planned.Cluster != nil {
			job.Provider, job.Arch = planned.Cluster.Providers[0].Name, planned.Cluster.Arch
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// Removed returns the names of the jobs that only base has.
func Removed(base, head *pipelines.Plan) []string {
	names, now := []string{}, byName(head)
	for name := range byName(base) {
		if now[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func byName(plan *pipelines.Plan) map[string]*pipelines.Job {
	if plan == nil {
		return nil
	}
	jobs := make(map[string]*pipelines.Job, len(plan.Jobs))
	for i := range plan.Jobs {
		jobs[plan.Jobs[i].Name] = &plan.Jobs[i]
	}
	return jobs
}

// Selected returns the names of the jobs that Choose selected.
func Selected(jobs []Job) (names []string) {
	for _, job := range jobs {
		if job.Selected {
			names = append(names, job.Name)
		}
	}
	return names
}

// Claims holds the files that plans were made from, relative to the top of their checkouts.
type Claims map[string]bool

// AddPlan claims the sources of a plan that was made in the checkout at root. The plan may be nil.
func (c Claims) AddPlan(root string, plan *pipelines.Plan) {
	if plan == nil || len(plan.Jobs) == 0 {
		return
	}
	for _, source := range plan.Sources {
		c.Add(root, filepath.Join(plan.Jobs[0].Dir, source))
	}
}

// Add claims a file by its absolute path, with the file that it is a link to.
func (c Claims) Add(root, path string) {
	paths := []string{path}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		paths = append(paths, target)
	}
	for _, path := range paths {
		if name, err := filepath.Rel(root, path); err == nil {
			c[name] = true
		}
	}
}

// Unclaimed returns the changed files that no plan was made from.
func (c Claims) Unclaimed(changed []string) []string {
	return slices.DeleteFunc(append([]string{}, changed...), func(name string) bool { return c[name] })
}

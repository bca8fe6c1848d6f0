package pipelines

import (
	"maps"
	"slices"
)

// NeededSecrets returns the secrets of the job's providers, and of its steps and checks that are not skipped. One may come twice.
func (j *Job) NeededSecrets() (needed []Secret) {
	add := func(named map[string]Secret) {
		for _, variable := range slices.Sorted(maps.Keys(named)) {
			needed = append(needed, named[variable])
		}
	}
	for _, step := range j.Steps {
		if step.Skip == "" {
			add(step.Secrets)
		}
	}
	for _, check := range j.Checks() {
		if check.Command != nil && check.Skip == "" {
			add(check.Command.Secrets)
		}
	}
	if j.Cluster != nil {
		for _, provider := range j.Cluster.Providers {
			add(provider.Secrets)
		}
	}
	return needed
}

package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"orchestrator/internal/store"
)

// Platform is where a job ran. Either part is empty when it has no cluster, or an import could not tell.
type Platform struct {
	Provider string `json:"provider"`
	Arch     string `json:"arch"`
}

func (p Platform) String() string { return cmp.Or(strings.Trim(p.Provider+"/"+p.Arch, "/"), "unknown") }

// patternOf names the architectures, providers or platforms to which a test's failures are confined.
func patternOf(variants []Variant, scores []Score) string {
	// One name is the better explanation; a list of them is the fallback.
	var loose string
	for _, nameOf := range []func(Platform) string{
		func(p Platform) string { return p.Arch },
		func(p Platform) string { return p.Provider },
		Platform.String,
	} {
		failing, passing := map[string]bool{}, map[string]bool{}
		for i, score := range scores {
			if score.Failed > 0 {
				failing[nameOf(variants[i].Platform)] = true
			} else if score.Runs > 0 {
				passing[nameOf(variants[i].Platform)] = true
			}
		}
		names := slices.Sorted(maps.Keys(failing))
		exact := !slices.ContainsFunc(names, func(name string) bool { return passing[name] })
		if len(failing) > 0 && len(passing) > 0 && exact && !failing[""] {
			if len(names) == 1 {
				return "fails only on " + names[0]
			}
			loose = cmp.Or(loose, "fails only on "+strings.Join(names, ", "))
		}
	}
	return loose
}

// Disruption is how long one monitor's checks did not hold in a platform's runs, in seconds.
type Disruption struct {
	Monitor string `json:"monitor"`
	Platform
	Runs int     `json:"runs"`
	P50  float64 `json:"p50"`
	P75  float64 `json:"p75"`
	P95  float64 `json:"p95"`
	Max  float64 `json:"max"`
}

func disruptionOf(platform Platform, runs []store.JobRun) (all []Disruption) {
	monitors := map[string]bool{}
	for _, run := range runs {
		for monitor := range run.Disruption {
			monitors[monitor] = true
		}
	}
	delete(monitors, otherMonitors)
	for _, monitor := range slices.Sorted(maps.Keys(monitors)) {
		var seconds []float64
		for _, run := range runs {
			_, complete := run.Disruption[otherMonitors]
			if value, watched := run.Disruption[monitor]; watched || complete {
				seconds = append(seconds, value)
			}
		}
		slices.Sort(seconds)
		all = append(all, Disruption{
			monitor, platform, len(seconds), percentile(seconds, 50), percentile(seconds, 75), percentile(seconds, 95), percentile(seconds, 100),
		})
	}
	return all
}

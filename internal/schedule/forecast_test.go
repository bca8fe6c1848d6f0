package schedule

import (
	"fmt"
	"testing"
	"time"

	"orchestrator/pipelines"
)

func TestShortages(t *testing.T) {
	job := func(name, cron string, providers ...string) pipelines.Job {
		job := pipelines.Job{Name: name, Cluster: &pipelines.Cluster{}}
		if cron != "" {
			job.Schedule = &pipelines.Schedule{Cron: cron}
		}
		for _, provider := range providers {
			job.Cluster.Providers = append(job.Cluster.Providers, pipelines.Provider{Name: provider, Capacity: 1})
		}
		return job
	}
	needing := func(job pipelines.Job, needs ...string) pipelines.Job {
		job.Needs = needs
		return job
	}
	past := map[string]Past{"long": {Usual: 3 * time.Hour}, "short": {Usual: time.Hour}, "build": {Usual: 2 * time.Hour}}
	for name, test := range map[string]struct {
		jobs []pipelines.Job
		want string
	}{
		"one ends as the next begins": {[]pipelines.Job{job("long", "0 0 * * *", "z"), job("short", "0 3 * * *", "z")}, ""},
		"one is still going on":       {[]pipelines.Job{job("long", "0 0 * * *", "z"), job("short", "0 2 * * *", "z")}, "z 2 02:00 [long short] 2"},
		"another provider has room":   {[]pipelines.Job{job("long", "0 0 * * *", "z"), job("short", "0 2 * * *", "z", "power")}, ""},
		"jobs with no past collide":   {[]pipelines.Job{job("a", "0 1 * * *", "z"), job("b", "0 1 * * *", "z")}, "z 2 01:00 [a b] 2"},
		"a job never overlaps itself": {[]pipelines.Job{job("long", "@hourly", "z")}, ""},
		"a need puts a job off": {[]pipelines.Job{
			job("build", "", "x86"), needing(job("short", "0 0 * * *", "z"), "build"), job("long", "30 2 * * *", "z"), needing(job("a", "0 0 * * *", "power"), "build"),
		}, "z 2 02:30 [short long] 2"},
	} {
		plan, got := &pipelines.Plan{Jobs: test.jobs}, ""
		from := newYear.Add(-time.Second)
		for _, s := range Predict(plan, past, from, from.Add(48*time.Hour)).Shortages(plan, past) {
			got += fmt.Sprint(s.Provider, " ", s.Peak, s.Time.Format(" 15:04 "), s.Jobs, " ", s.Waits)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestPredictGoesByThePast(t *testing.T) {
	hours := func(n int) pipelines.Duration { return pipelines.Duration(time.Duration(n) * time.Hour) }
	past := map[string]Past{"j": {Usual: 3 * time.Hour, Started: newYear.Add(-3 * time.Hour), Finished: newYear}}
	for want, spec := range map[string]pipelines.Schedule{
		" 2 4! 6 8!": {Cron: "0 */2 * * *"},
		" 1 5 9":     {Interval: hours(4)},
		" 0 3 6 9":   {Interval: hours(1)},
		" 2 7":       {MinimumInterval: hours(2)},
		"":           {Cron: "0 0 31 2 *"},
	} {
		got := ""
		for _, run := range Predict(&pipelines.Plan{Jobs: []pipelines.Job{{Name: "j", Schedule: &spec}}}, past, newYear, newYear.Add(10*time.Hour)).Runs {
			if got += fmt.Sprint(" ", run.Time.Hour()); run.Overlaps {
				got += "!"
			}
		}
		if got != want {
			t.Errorf("%+v runs at %q, want %q", spec, got, want)
		}
	}
}

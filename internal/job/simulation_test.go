package job_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"orchestrator/internal/chore"
	"orchestrator/internal/job"
	"orchestrator/internal/result"
	"orchestrator/pipelines"
	"orchestrator/providers"
)

var (
	seeds     = flag.Uint64("seeds", 1000, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("first-seed", 1, "the simulation's first seed")
)

func seconds(n int) pipelines.Duration { return pipelines.Duration(time.Duration(n) * time.Second) }

func gateOn(name string) *pipelines.Gate {
	return &pipelines.Gate{StableFor: pipelines.Duration(window), Timeout: seconds(60), Checks: []pipelines.Check{
		{Name: name, Interval: seconds(1), Timeout: seconds(5), TCP: &pipelines.TCPCheck{}},
	}}
}

func provider(name string, capacity int) pipelines.Provider {
	return pipelines.Provider{Name: name, Capacity: capacity, QueueTimeout: seconds(1800)}
}

// upgradeJob has every kind of step.
func upgradeJob(name string, list ...pipelines.Provider) *pipelines.Job {
	onNodes := pipelines.Command{On: []string{"node"}}
	steps := []pipelines.Step{
		{Kind: pipelines.Prepare, Name: "build"},
		{Kind: pipelines.Install, Name: "it", Command: onNodes},
		{Kind: pipelines.Suite, Name: "seed", When: []string{pipelines.Before}},
		{Kind: pipelines.Upgrade, Name: "next", Command: onNodes, Rolling: true, Until: gateOn("holds")},
		{Kind: pipelines.Suite, Name: "load", When: []string{pipelines.During}},
		{Kind: pipelines.Suite, Name: "e2e", When: []string{pipelines.After}, Shards: 2},
		{Kind: pipelines.Collect, Name: "logs"},
		{Kind: pipelines.Teardown, Name: "uninstall"},
	}
	for i := range steps {
		steps[i].Timeout = seconds(600)
	}
	return &pipelines.Job{
		Name: name, Timeout: seconds(600), Steps: steps, Ready: gateOn("flaps"),
		Cluster: &pipelines.Cluster{Providers: list, Attempts: 2, Groups: []pipelines.NodeGroup{{Name: "node", Count: 2}}},
	}
}

func withMonitor(plan *pipelines.Job, check string, budget int) {
	checks := gateOn(check).Checks
	plan.Monitors = append(plan.Monitors, pipelines.Monitor{Name: check, Budget: seconds(budget), BlindBudget: seconds(60), Checks: checks})
}

// simulate plays one seed: a few jobs that share capacity, crash, are aborted and resumed, beside a gc.
func (w *world) simulate() {
	w.faults = []float64{0, 0.03, 0.1, 0.3}[w.draw("faults", 4)]
	foreign := []providers.Stamp{
		{Owner: "them", Cluster: "expired", Expires: time.Now().Add(-time.Hour)},
		{Owner: "them", Cluster: "live", Expires: time.Now().Add(1000 * time.Hour)},
	}
	for _, stamp := range foreign {
		w.clusters[stamp] = &cluster{}
	}
	list := []pipelines.Provider{provider("a", 1+w.draw("capacity", 2)), provider("b", 1)}[:1+w.draw("providers", 2)]
	for i := range 1 + w.draw("jobs", 3) {
		plan := upgradeJob(fmt.Sprint("job", i), list...)
		plan.Steps[1].Retries, plan.Steps[3].Retries = w.draw("retries", 2), w.draw("retries", 2)
		if w.chance("monitored", 0.3) {
			withMonitor(plan, "flaps", 60)
		}
		keep := []job.Keep{job.KeepAlways, job.KeepOnFailure, "", "", "", "", "", "", "", ""}[w.draw("keep", 10)]
		w.jobs = append(w.jobs, &simJob{plan: plan, keep: keep})
	}

	looping, stop := context.WithCancel(context.Background())
	var gc, jobs sync.WaitGroup
	if w.chance("looping gc", 0.5) {
		gc.Go(func() {
			for wait := 7 * time.Second; chore.Sleep(looping, wait); wait += wait / 2 {
				w.collect(true)
			}
		})
	}
	for _, j := range w.jobs {
		jobs.Go(func() { w.drive(j) })
	}
	jobs.Wait()
	stop()
	gc.Wait()

	// Once the provider is well and nothing is kept, one gc leaves only what has yet to land.
	w.mutex.Lock()
	w.faults = 0
	w.mutex.Unlock()
	if slices.ContainsFunc(w.jobs, func(j *simJob) bool { return j.keep != job.KeepNever }) {
		time.Sleep(time.Hour)
	}
	w.collect(false)
	w.checkNothingLeft(false)
	w.late.Wait()
	time.Sleep(3 * time.Hour)
	w.collect(false)
	w.checkNothingLeft(true)
	for _, stamp := range foreign {
		if w.clusters[stamp] == nil {
			w.violate("cluster %s of another store is gone", stamp.Cluster)
		}
	}
	for _, j := range w.jobs {
		w.checkVerdict(j)
	}
}

// drive applies a job, and resumes it after some of its crashes.
func (w *world) drive(j *simJob) {
	for resume := true; resume; {
		p, name := &process{world: w, job: j}, j.plan.Name
		w.mutex.Lock()
		at := func(what string, share float64) int {
			if !w.chance(name+what, share) {
				return 0
			}
			return 1 + w.draw(name+what+" at", 75)
		}
		p.crashAt, p.signalAt, p.diskFullAt = at("crash", 0.6), at("signal", 0.15), at("disk", 0.05)
		p.crashAfter, resume = w.chance(name+"after", 0.5), w.chance(name+"resume", 0.7)
		downtime := time.Duration(w.draw(name+"downtime", 30)) * time.Second
		w.mutex.Unlock()
		_, err := p.work(func(ctx context.Context, config job.Config) error {
			if config.State.Finished() {
				return nil
			}
			return job.Run(ctx, config)
		})
		resume = resume && err != nil
		time.Sleep(downtime)
	}
}

// checkVerdict holds the stored verdict against what really happened.
func (w *world) checkVerdict(j *simJob) {
	state := j.state()
	if len(j.records) > 0 && (!state.Finished() || state.Holding() || len(state.Tombstones()) > 0) {
		w.violate("job %s never came to rest: it is %s", j.plan.Name, state.Status())
	}
	if state.Status() != result.Passed {
		return
	}
	const executions = 9 // of upgradeJob, without collect and teardown
	passed := 0
	for key, ok := range j.site.passed {
		if ok && !strings.HasPrefix(key, "collect") && !strings.HasPrefix(key, "teardown") {
			passed++
		}
	}
	if passed != executions {
		w.violate("job %s passed, but of its steps only these did: %v", j.plan.Name, j.site.passed)
	}
}

func play(t *testing.T, w *world, scenario func()) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		scenario()
		w.late.Wait()
	})
}

func (w *world) journals() string {
	var text strings.Builder
	for _, j := range w.jobs {
		state := result.Fold(result.Job{Name: j.plan.Name}, nil)
		for _, record := range j.records {
			state.Apply(record)
			fmt.Fprintf(&text, "%s %s %s %s\n", record.Time.Format(time.TimeOnly), j.plan.Name, record.Type, state.Event(record).Text)
		}
	}
	return text.String()
}

func TestSimulation(t *testing.T) {
	verdicts := map[result.Status]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := newWorld(seed)
		play(t, w, w.simulate)
		if len(w.violations) > 0 {
			t.Fatalf("seed %d: %s\n%s", seed, strings.Join(w.violations, "\n"), w.journals())
		}
		for _, j := range w.jobs {
			verdicts[j.state().Status()]++
		}
	}
	t.Logf("%d seeds, with these verdicts: %v", *seeds, verdicts)
	for _, status := range []result.Status{result.Passed, result.Failed, result.Errored, result.Aborted} {
		if verdicts[status] == 0 && *seeds >= 1000 {
			t.Errorf("no job was %s, so the simulation leaves that way untried", status)
		}
	}
}

func TestSimulationFindsTheLeakWhenRecordsAreWrittenAfterTheirActions(t *testing.T) {
	for seed := uint64(1); seed <= 1000; seed++ {
		w := newWorld(seed)
		w.writeBehind = true
		play(t, w, w.simulate)
		if i := slices.IndexFunc(w.violations, func(v string) bool { return strings.HasPrefix(v, "leak: cluster") }); i >= 0 {
			t.Logf("seed %d: %s", seed, w.violations[i])
			return
		}
	}
	t.Fatal("no seed leaked a cluster")
}

func TestCrashAtEveryRecordIsMendedByOneCommand(t *testing.T) {
	for _, command := range []string{"resume", "gc"} {
		for at, crashed := 1, true; crashed; at++ {
			w := newWorld(0)
			j := &simJob{plan: upgradeJob("job", provider("a", 1))}
			j.plan.Steps[0].Retries, j.plan.Steps[1].Retries, j.plan.Steps[3].Retries = 1, 1, 1
			withMonitor(j.plan, "holds", 0)
			w.jobs = []*simJob{j}
			play(t, w, func() {
				first := &process{world: w, job: j, crashAt: (at + 1) / 2, crashAfter: at%2 == 0}
				_, _ = first.work(job.Run)
				if crashed = first.dead; command == "gc" {
					w.collect(false)
				} else if !j.state().Finished() {
					_, _ = (&process{world: w, job: j}).work(job.Run)
				}
				w.checkNothingLeft(true)
			})
			if status := j.state().Status(); command == "resume" && status != result.Passed {
				w.violate("the resumed job is %s", status)
			}
			if len(w.violations) > 0 {
				t.Fatalf("%s after a crash at record %d: %s\n%s", command, (at+1)/2, strings.Join(w.violations, "\n"), w.journals())
			}
		}
	}
}

package run_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"orchestrator/internal/result"
	"orchestrator/internal/run"
	"orchestrator/pipelines"
)

// clockwork takes a minute for each job, and notes when it began or why it was skipped.
type clockwork struct {
	began time.Time
	fails string
	mutex sync.Mutex
	seen  map[string]string
}

func (c *clockwork) note(job, what string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.seen[job] += what
}

func (c *clockwork) Execute(_ context.Context, job *pipelines.Job) result.Status {
	c.note(job.Name, time.Since(c.began).String())
	time.Sleep(time.Minute)
	if job.Name == c.fails {
		return result.Failed
	}
	return result.Passed
}

func (c *clockwork) Skip(_ context.Context, job *pipelines.Job, reason string) result.Status {
	c.note(job.Name, reason)
	return result.Skipped
}

func TestJobs(t *testing.T) {
	jobs := []pipelines.Job{
		{Name: "last", Needs: []string{"both"}},
		{Name: "a"},
		{Name: "b"},
		{Name: "both", Needs: []string{"a", "b"}},
		{Name: "after-b", Needs: []string{"b"}},
	}
	for name, test := range map[string]struct {
		parallel int
		fails    string
		want     map[string]string
	}{
		"start as soon as their needs have passed": {9, "", map[string]string{"a": "0s", "b": "0s", "both": "1m0s", "after-b": "1m0s", "last": "2m0s"}},
		"keep to the limit":                        {1, "", map[string]string{"a": "0s", "b": "1m0s", "both": "2m0s", "after-b": "3m0s", "last": "4m0s"}},
		"are skipped only below a failure": {9, "a", map[string]string{
			"a": "0s", "b": "0s", "both": "needs job a, which failed", "after-b": "1m0s", "last": "needs job both, which was skipped",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				executor := &clockwork{began: time.Now(), fails: test.fails, seen: map[string]string{}}
				run.Jobs(t.Context(), jobs, test.parallel, executor)
				if diff := cmp.Diff(test.want, executor.seen); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

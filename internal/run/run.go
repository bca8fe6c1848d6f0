// Package run decides which of a plan's jobs may start, and hands each to an executor.
package run

import (
	"context"
	"fmt"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

// Executor carries out jobs. Both methods return the job's verdict.
type Executor interface {
	// Execute runs a job to its end. Once the context has ended, that is only to abort it.
	Execute(ctx context.Context, job *pipelines.Job) result.Status
	// Skip records that a job will not run.
	Skip(ctx context.Context, job *pipelines.Job, reason string) result.Status
}

type outcome struct {
	job    *pipelines.Job
	status result.Status
}

// Jobs gives every job to the executor once, after all that it needs, and at most parallel at a time.
// A job that needs one that did not pass is skipped.
func Jobs(ctx context.Context, jobs []pipelines.Job, parallel int, executor Executor) {
	waitsFor := make(map[string]int, len(jobs))
	dependants := map[string][]*pipelines.Job{}
	var ready []*pipelines.Job
	for i := range jobs {
		job := &jobs[i]
		if waitsFor[job.Name] = len(job.Needs); len(job.Needs) == 0 {
			ready = append(ready, job)
		}
		for _, need := range job.Needs {
			dependants[need] = append(dependants[need], job)
		}
	}

	var workers conc.WaitGroup
	defer workers.Wait()
	outcomes := make(chan outcome)
	blocked := map[string]string{}
	for running := 0; running > 0 || len(ready) > 0; running-- {
		for ; len(ready) > 0 && running < max(parallel, 1); running++ {
			job, reason := ready[0], blocked[ready[0].Name]
			ready = ready[1:]
			workers.Go(func() {
				ended := outcome{job, result.Errored}
				// Sent even on a panic, so that the other jobs still end and clean up.
				defer func() { outcomes <- ended }()
				if reason != "" {
					ended.status = executor.Skip(ctx, job, reason)
				} else {
					ended.status = executor.Execute(ctx, job)
				}
			})
		}
		ended := <-outcomes
		for _, dependant := range dependants[ended.job.Name] {
			if ended.status != result.Passed && blocked[dependant.Name] == "" {
				blocked[dependant.Name] = fmt.Sprintf("needs job %s, which %s", ended.job.Name, ended.status.Past())
			}
			if waitsFor[dependant.Name]--; waitsFor[dependant.Name] == 0 {
				ready = append(ready, dependant)
			}
		}
	}
}

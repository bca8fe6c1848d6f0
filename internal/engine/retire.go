package engine

import (
	"github.com/sourcegraph/conc/pool"

	"orchestrator/internal/site"
	"orchestrator/internal/tree"
)

// removalsAtOnce overlaps the waits of a disk that discards each block as it is freed.
const removalsAtOnce = 16

// retire removes what a job that holds nothing no longer needs. While the run executes, the next job does not wait for that.
func (r *Run) retire(job string) error {
	if r.retiring == nil {
		return site.Retire(r.siteDir(job))
	}
	r.retiring.Go(func() { r.trouble(site.Retire(r.siteDir(job))) })
	return nil
}

// retireAside makes retire work in the background until the returned function, which waits for it.
func (r *Run) retireAside() (wait func()) {
	r.retiring = pool.New().WithMaxGoroutines(removalsAtOnce)
	return func() {
		r.retiring.Wait()
		r.retiring = nil
	}
}

// removeWork removes the run's private folder.
func (r *Run) removeWork() error {
	removing := pool.New().WithMaxGoroutines(removalsAtOnce)
	for _, name := range r.JobNames() {
		removing.Go(func() { _ = tree.Remove(r.engine.Store.JobDir(r.ID, name)) }) // what stays is met again below
	}
	removing.Wait()
	return tree.Remove(r.engine.Store.WorkDir(r.ID))
}

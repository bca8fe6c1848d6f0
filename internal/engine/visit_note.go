package engine

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"orchestrator/internal/result"
	"orchestrator/internal/store"
)

// visitNote is what `orchestrator node` needs on a worker, whose steps are not given the fleet's database.
type visitNote struct {
	Format int       `json:"format"`
	Run    store.Run `json:"run"`
	Job    store.Job `json:"job"`
	// Records holds only those that tell of clusters.
	Records []result.Record `json:"records"`
}

func (e *Engine) visitNotePath(run, job string) string {
	return filepath.Join(e.Store.JobDir(run, job), "visit.json")
}

func (r *Run) noteForVisits(records ...result.Record) error {
	before := len(r.visitRecords)
	for _, record := range records {
		switch record.Type {
		case result.Admitted, result.ClusterReserved, result.ClusterCreated, result.ClusterDestroyed, result.Retried:
			r.visitRecords = append(r.visitRecords, record)
		}
	}
	if len(r.visitRecords) == before || r.jobs[0].Plan.Cluster == nil {
		return nil
	}
	text, err := json.Marshal(visitNote{result.Format, r.Run, r.jobs[0], r.visitRecords})
	if err != nil {
		return err
	}
	return store.WritePrivate(r.engine.visitNotePath(r.ID, r.jobs[0].Plan.Name), text)
}

// OpenVisit returns a run that is good only for Visit, from a worker's folder alone.
func (e *Engine) OpenVisit(id, job string) (*Run, error) {
	text, err := os.ReadFile(e.visitNotePath(id, job))
	if err != nil {
		return nil, &InputError{fmt.Errorf("this worker has no cluster of job %q in run %q: name both in full, on the worker that has the job", job, id)}
	}
	var note visitNote
	if err := json.Unmarshal(text, &note); err != nil {
		return nil, fmt.Errorf("read %s: %w", e.visitNotePath(id, job), err)
	}
	if note.Format > result.Format {
		return nil, &store.NewerError{What: e.visitNotePath(id, job), Format: note.Format, Known: result.Format}
	}
	run := e.newRun(note.Run, []store.Job{note.Job})
	run.reopened, run.states[job] = true, run.Fold(job, note.Records)
	return run, nil
}

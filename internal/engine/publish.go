package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"orchestrator/internal/artifact"
	"orchestrator/internal/report"
	"orchestrator/internal/result"
)

// publishStart is called when a process first writes to a job's folder.
func (h *heldJob) publishStart() error { return artifact.Begin(h.dir(), h.Trigger, h.state.Job()) }

// publishEnd is called for each new verdict of a job: once, and again after gc has worked on it.
func (h *heldJob) publishEnd(context.Context) error {
	return artifact.End(h.dir(), h.Trigger, h.state.Job())
}

// publishRun is called when a run ends, and again after gc has worked on it.
func (r *Run) publishRun(_ context.Context, run *result.Run) error {
	content, err := json.MarshalIndent(run, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(r.Out, "result.json")
	err = errors.Join(os.MkdirAll(r.Out, 0o700), os.WriteFile(path+".new", append(content, '\n'), 0o666))
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		return fmt.Errorf("write the result: %w", err)
	}
	return report.WritePage(*run)
}

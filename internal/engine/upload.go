package engine

import (
	"context"
	"time"

	"orchestrator/internal/result"
	"orchestrator/internal/upload"
)

// checkUpload refuses a URL that nothing could be uploaded to.
func (e *Engine) checkUpload(url string) error {
	if url == "" {
		return nil
	}
	_, err := upload.Open(e.Plugins, url)
	return err
}

// upload copies a finished job's folder to the run's bucket, if it has one.
func (h *heldJob) upload(ctx context.Context) error {
	if h.Upload == "" {
		return nil
	}
	target, err := upload.Open(h.engine.Plugins, h.Upload)
	if err != nil {
		return err
	}
	url, err := target.Job(ctx, h.dir(), h.Trigger, h.state.Job())
	if err == nil {
		h.watcher.notify(h.state.Event(result.Record{Type: result.Noted, Time: time.Now(), Text: "uploaded to " + url}))
	}
	return err
}

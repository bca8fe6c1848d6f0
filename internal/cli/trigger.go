package cli

import (
	"encoding/json"
	"os"

	"orchestrator/internal/result"
)

// callersTrigger passes on what a Prow job around the orchestrator is testing.
func callersTrigger() result.Trigger {
	var trigger result.Trigger
	if json.Unmarshal([]byte(os.Getenv("JOB_SPEC")), &trigger) != nil || trigger.Type == "" {
		return result.Trigger{Type: result.Periodic}
	}
	return trigger
}

package result

import "time"

// Seen is what the history knew of a failure when its run began.
type Seen struct {
	// Runs counts the earlier job runs that failed in the same way. With none, the failure is new.
	Runs int `json:"runs"`
	// Jobs counts the different jobs among them, and SameJob the runs of the job itself.
	Jobs    int       `json:"jobs,omitempty"`
	SameJob int       `json:"same_job,omitempty"`
	Last    time.Time `json:"last,omitzero"`
	// NewTests names the failed tests that had never failed before.
	NewTests []string `json:"new_tests,omitempty"`
}

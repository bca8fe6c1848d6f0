package temporal

import (
	"time"

	failure "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"orchestrator/internal/fleet"
)

// The names in Temporal's history. A change to what the workflow does needs a new name, for running ones are replayed.
const (
	workflowName = "job.v1"
	routeName    = "route"
	workName     = "work"
)

// longestJob is only there because an activity must have a limit. A job keeps its own.
const longestJob = 365 * 24 * time.Hour

// errand is a workflow's input.
type errand struct {
	Order   fleet.Order   `json:"order"`
	Route   fleet.Route   `json:"route"`
	Prefix  string        `json:"prefix"`
	Silence time.Duration `json:"silence"`
}

// see sees an order through: it routes it, and routes it again each time that a worker gives it back or falls silent.
func see(ctx workflow.Context, e errand) error {
	routing := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: e.Silence,
		RetryPolicy:         &failure.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 1.1, MaximumInterval: 5 * time.Second},
	})
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		if e.Route.Queue == "" {
			if err := workflow.ExecuteActivity(routing, routeName, e.Order).Get(ctx, &e.Route); err != nil || e.Route.Done {
				return err
			}
		}
		options := workflow.ActivityOptions{
			TaskQueue: e.Prefix + e.Route.Queue, StartToCloseTimeout: longestJob, HeartbeatTimeout: e.Silence,
			RetryPolicy: &failure.RetryPolicy{MaximumAttempts: 1},
		}
		if e.Route.Direct {
			options.ScheduleToStartTimeout = e.Silence / 2
		}
		err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), workName, e.Order).Get(ctx, nil)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		// A worker that gives an order back at once must not be asked again at once.
		if e.Route = (fleet.Route{}); !failure.IsTimeoutError(err) {
			if err := workflow.Sleep(ctx, time.Second); err != nil {
				return err
			}
		}
	}
	return workflow.NewContinueAsNewError(ctx, workflowName, e)
}

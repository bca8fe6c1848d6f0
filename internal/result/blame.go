package result

import (
	"slices"
	"strings"
)

// StepOf returns the step that a failure blames, or nil.
func (j Job) StepOf(failure Failure) *Step {
	for i, step := range j.Steps {
		if failure.Step != nil && step.Folder() == failure.Step.Folder() {
			return &j.Steps[i]
		}
	}
	return nil
}

// GateOf returns the gate that a failure blames, or nil.
func (j Job) GateOf(failure Failure) *Gate {
	for i, gate := range slices.Backward(j.Gates) {
		if failure.Stage == StageReady && opensWith(failure, "gate "+gate.Name, gate.Status) {
			return &j.Gates[i]
		}
	}
	return nil
}

// MonitorOf returns the monitor that a failure blames, or nil.
func (j Job) MonitorOf(failure Failure) *Monitor {
	for i, monitor := range j.Monitors {
		if failure.Stage == StageMonitor && opensWith(failure, "monitor "+monitor.Name, monitor.Status) {
			return &j.Monitors[i]
		}
	}
	return nil
}

// opensWith recognises a failure's subject by its message, which is all that names a gate or monitor.
func opensWith(failure Failure, subject string, status Status) bool {
	return strings.HasPrefix(failure.Message, subject+" "+string(status)+":")
}

// Subject names what a failure blames: "suite e2e (on member-0)", "gate ready", "monitor reads", or else its stage.
func (j Job) Subject(failure Failure) string {
	if failure.Step != nil {
		return failure.Step.String()
	}
	if gate := j.GateOf(failure); gate != nil {
		return "gate " + gate.Name
	}
	if monitor := j.MonitorOf(failure); monitor != nil {
		return "monitor " + monitor.Name
	}
	return string(failure.Stage)
}

package result

import "testing"

func TestValueInTheResultIsTheOneThatLaterStepsSaw(t *testing.T) {
	step := func(node string, status Status, values map[string]string) Record {
		return Record{Type: StepChanged, Step: &Step{StepID: StepID{Kind: "install", Name: "it", Node: node, Attempt: 1}, Status: status, Values: values}}
	}
	state := Fold(Job{}, []Record{
		step("a", Running, nil), step("b", Running, nil),
		step("b", Passed, map[string]string{"LEADER": "b"}), step("a", Passed, map[string]string{"LEADER": "a"}),
	})
	if got := state.Job().Values["LEADER"]; got != "a" {
		t.Errorf("LEADER is %q, want that of the step that ended last", got)
	}
	if state.Apply(Record{Type: Retried}); len(state.Job().Values) > 0 {
		t.Errorf("a new attempt starts with %v", state.Job().Values)
	}
}

package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"orchestrator/internal/result"
)

// TestWaitJudgesSavedClustersOfRealCI reads files that are no part of the project, where they are at hand.
func TestWaitJudgesSavedClustersOfRealCI(t *testing.T) {
	const samples = "../../../shared/data/clusters"
	table, err := os.ReadFile(filepath.Join(samples, "expected.tsv"))
	if err != nil {
		t.Skip("there are no saved clusters beside the project")
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		fields := strings.Split(row, "\t")
		output, _ := exec.Command("orchestrator", "wait", "std/openshift-ready", "--json", "--from", filepath.Join(samples, fields[0])).Output()
		var verdict struct {
			Ready    bool
			Blockers []result.Blocker
		}
		if err := json.Unmarshal(output, &verdict); err != nil {
			t.Fatal(err)
		}
		var operators []string
		for _, blocker := range verdict.Blockers {
			if blocker.Check == "operators" {
				operators = append(operators, blocker.Object)
			}
		}
		if strconv.FormatBool(verdict.Ready) != fields[1] || strings.Join(operators, " ") != strings.TrimPrefix(fields[2], "-") {
			t.Errorf("got %t and %v, want %s", verdict.Ready, operators, row)
		}
	}
}

package cli_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"orchestrator/internal/result"
)

var sampleFolder = flag.String("cluster-samples", "", "folder of saved clusters, with their verdicts in expected.tsv")

// TestWaitJudgesSavedClustersOfRealCI reads other projects' dumps, which are not ours to ship.
func TestWaitJudgesSavedClustersOfRealCI(t *testing.T) {
	samples := *sampleFolder
	if samples == "" {
		t.Skip("-cluster-samples names no folder")
	}
	table, err := os.ReadFile(filepath.Join(samples, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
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

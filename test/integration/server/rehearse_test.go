//go:build integration

package server

import (
	"encoding/json"
	"testing"

	"orchestrator/internal/git/gittest"
	"orchestrator/test/harness"
)

const tenThousandJobs = `
job "upgrade" {
  matrix = { from = range(100), to = range(100) }
  schedule { cron = "${matrix.from % 60} ${matrix.to % 24} * * *" }
  cluster {
    nodes "member" { count = 3 }
    endpoint "client" {
      on   = "member"
      port = 2379
    }
  }
  install "service" {
    on     = "member"
    script = "install.sh"
    env    = { VERSION = matrix.from }
  }
  ready {
    http "health" { endpoint = "client" }
  }
  upgrade "service" {
    on      = "member"
    rolling = true
    run     = "upgrade ${matrix.to}"
    until {
      http "version" {
        endpoint = "client"
        body     = "${matrix.to}"
      }
    }
  }
  suite "e2e" { run = "test" }
}`

// BenchmarkRehearseList is the worst case: the change affects every one of 10,000 jobs.
func BenchmarkRehearseList(b *testing.B) {
	repository := gittest.New(b, gittest.Files{"pipeline.hcl": tenThousandJobs, "install.sh": "true"})
	repository.Write(gittest.Files{"install.sh": "false"})
	p := harness.NewProject(b, "")
	var last *harness.Command
	for b.Loop() {
		last = p.Run(0, "rehearse", repository.Dir, "--base", "main", "--list", "--json")
	}
	b.ReportMetric((last.ProcessState.UserTime() + last.ProcessState.SystemTime()).Seconds(), "cpu-s")
	var listed struct{ Jobs []struct{ Name string } }
	if err := json.Unmarshal([]byte(last.Stdout()), &listed); err != nil || len(listed.Jobs) != 10_000 {
		b.Fatalf("%d jobs are affected: %v", len(listed.Jobs), err)
	}
}

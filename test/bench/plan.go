package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"time"
)

// matrixOf says the jobs as one block, each with a cluster, a gate and three steps.
func matrixOf(jobs int) string {
	return fmt.Sprintf(`job "upgrade" {
  matrix = { from = range(%d), to = range(100) }
  cluster {
    nodes "member" { count = 3 }
  }
  install "service" {
    on  = "member"
    run = "echo ${matrix.from} >version"
  }
  ready {
    command "installed" {
      on  = "member"
      run = "test -s version"
    }
  }
  upgrade "service" {
    on  = "member"
    run = "echo ${matrix.to} >version"
    until {
      command "version" {
        on  = "member"
        run = "grep -qx ${matrix.to} version"
      }
    }
  }
  suite "step" { script = "step.sh" }
}
`, jobs/100)
}

func plan(f folder) (rows []row) {
	f.write("step.sh", stepScript)
	for _, shape := range []struct {
		name string
		text func(jobs int) string
	}{
		{"written out", func(jobs int) string { return pipelineOf(layered(layers, jobs/layers)) }},
		{"from a matrix", matrixOf},
	} {
		plans := func(jobs int) rival {
			file := fmt.Sprintf("%d.hcl", jobs)
			f.write(file, shape.text(jobs))
			return rival{file, func() cost {
				took := f.measure("orchestrator", "plan", "--json", file)
				count := countLines(f.path("said"), `"fingerprint":`)
				demand(count == jobs, "the plan has %d jobs, not %d", count, jobs)
				return took
			}}
		}
		costs := race("plan "+shape.name, 3, plans(1_000), plans(10_000))
		small, large := costs[0], costs[1]
		rows = append(rows, row{
			"`plan --json` of 10,000 jobs " + shape.name, fmt.Sprintf("%s, %d MB, %.1f times", large, large.megabytes, large.times(small)),
			fmt.Sprintf("1,000 jobs %s, %d MB", small, small.megabytes), "2 s, 300 MB, 12 times",
			large.wall <= 2*time.Second && large.megabytes <= 300 && large.times(small) <= 12 && large.megabytes <= 12*small.megabytes,
		})
	}
	return rows
}

// countLines streams, since a child's peak memory starts at this process's.
func countLines(path, with string) (count int) {
	file := must(os.Open(path))
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if strings.Contains(lines.Text(), with) {
			count++
		}
	}
	return count
}

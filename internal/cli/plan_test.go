package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// layers is ten matrices of whole install and upgrade jobs, each needing all of the one before.
func layers(t testing.TB, jobs int) string {
	var text bytes.Buffer
	for layer := range 10 {
		needs := "null"
		if layer > 0 {
			needs = fmt.Sprintf(`"layer%d"`, layer-1)
		}
		fmt.Fprintf(&text, `job "layer%d" {
  matrix = { n = range(%d) }
  needs  = %s
  cluster {
    nodes "member" { count = 3 }
    endpoint "client" {
      on   = "member"
      port = 2379
    }
  }
  install "it" {
    on  = "member"
    run = "install ${matrix.n}"
  }
  ready {
    http "health" { endpoint = "client" }
  }
  upgrade "it" {
    on  = "member"
    run = "upgrade ${matrix.n}"
    until {
      http "version" { endpoint = "client" }
    }
  }
  suite "test" { run = "test ${matrix.n}" }
}
`, layer, jobs/10, needs)
	}
	path := filepath.Join(t.TempDir(), "pipeline.hcl")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func planJSON(t testing.TB, path string, to io.Writer) {
	command := (&app{stdout: to, stderr: t.Output()}).rootCommand()
	command.SetArgs([]string{"plan", "--json", path})
	if err := command.Execute(); err != nil {
		t.Fatal(err)
	}
}

func TestPlanJSONIsOneDocument(t *testing.T) {
	for _, jobs := range []int{0, 20} {
		var text bytes.Buffer
		planJSON(t, layers(t, jobs), &text)
		var plan struct {
			Format int
			Jobs   []struct{ Name, Fingerprint string }
		}
		if err := json.Unmarshal(text.Bytes(), &plan); err != nil || plan.Format != 1 || plan.Jobs == nil || len(plan.Jobs) != jobs {
			t.Errorf("%d jobs gave %+v, %v", jobs, plan, err)
		}
	}
}

func BenchmarkPlanJSON(b *testing.B) {
	for _, jobs := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(jobs), func(b *testing.B) {
			path := layers(b, jobs)
			b.ReportAllocs()
			for b.Loop() {
				planJSON(b, path, io.Discard)
			}
		})
	}
}

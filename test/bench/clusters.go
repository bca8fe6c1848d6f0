package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"orchestrator/internal/cli"
)

const (
	clusterCount = 200
	// together is how long all the clusters stand at once, with their monitors running.
	together = 5 * time.Second
	// countedName makes this program the orchestrator, with a count of what it leaves.
	countedName = "orchestrator-counted"
	leftFormat  = "%d goroutines and %d descriptors left"
)

const clustersPipeline = `job "c" {
  matrix  = { n = range(%d) }
  timeout = "2m"
  cluster {
    nodes "member" { count = 3 }
  }
  install "service" {
    on  = "member"
    run = "echo 1 >version"
  }
  ready {
    stable_for = "1s"
    http "health" { url = "http://%[2]s/health" }
  }
  monitor "reads" {
    budget = "30s"
    http "health" { url = "http://%[2]s/health" }
  }
  suite "together" {
    run = "exec 3<>/dev/tcp/%[3]s; printf 'GET /wait HTTP/1.0\\r\\n\\r\\n' >&3; read -r answer <&3"
  }
}
`

// standTogether applies the pipeline. No suite ends before all have begun.
func standTogether(f folder, program string) cost {
	var waiting, checks atomic.Int64
	released := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/wait" {
			checks.Add(1)
			return
		}
		if waiting.Add(1) == clusterCount {
			checks.Store(0)
			time.AfterFunc(together, func() { close(released) })
		}
		select {
		case <-released:
		case <-request.Context().Done():
		}
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	f.write("pipeline.hcl", fmt.Sprintf(clustersPipeline, clusterCount, address, strings.Replace(address, ":", "/", 1)))
	took := f.measure(program, "apply", "pipeline.hcl")
	demand(waiting.Load() == clusterCount && checks.Load() >= clusterCount, "%d clusters stood together, and made %d checks", waiting.Load(), checks.Load())
	return took
}

func clusters(f folder) []row {
	took := race("clusters", 1, rival{"orchestrator", func() cost { return standTogether(f, "orchestrator") }})[0]
	standTogether(f, linkToSelf(countedName))
	said := f.read("said")
	var goroutines, descriptors int
	must(fmt.Sscanf(said[strings.LastIndex(said, countedName):], countedName+": "+leftFormat, &goroutines, &descriptors))
	return []row{{
		work: "200 `local` clusters at once", ours: fmt.Sprintf("%d MB, "+leftFormat, took.megabytes, goroutines, descriptors),
		target: "500 MB, none left", met: took.megabytes <= 500 && goroutines == 0 && descriptors == 0,
	}}
}

// linkToSelf puts this program on PATH under another name.
func linkToSelf(name string) string {
	self := must(os.Executable())
	check(os.Symlink(self, filepath.Join(filepath.Dir(self), name)))
	return name
}

func runCounted() int {
	// The runtime keeps for ever what it starts for signals and for polling, and a finalizer would hide a forgotten file.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	signal.Stop(signals)
	debug.SetGCPercent(-1)
	count := func() (goroutines, descriptors int) {
		return runtime.NumGoroutine(), len(must(os.ReadDir("/dev/fd")))
	}
	must(os.Open(os.DevNull)).Close()
	goroutinesBefore, descriptorsBefore := count()
	code := cli.Main()
	goroutines, descriptors := count()
	for until := time.Now().Add(2 * time.Second); (goroutines > goroutinesBefore || descriptors > descriptorsBefore) && time.Now().Before(until); {
		time.Sleep(10 * time.Millisecond)
		goroutines, descriptors = count()
	}
	fmt.Printf(countedName+": "+leftFormat+"\n", goroutines-goroutinesBefore, descriptors-descriptorsBefore)
	return code
}

package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/result"
)

func event(job string, stage result.Stage, status result.Status, text string) result.Event {
	return result.Event{Time: time.Now(), Job: job, Stage: stage, Status: status, Text: text}
}

func viewOf(l *live, columns, rows int) (lines []string) {
	_, view := l.frame(columns, rows)
	for _, line := range view {
		lines = append(lines, line.text)
	}
	return lines
}

func testLive(t *testing.T, to io.Writer, jobs ...string) *live {
	l := newLive(to, Style{}, jobs, func() (int, int) { return 80, 24 })
	t.Cleanup(l.Close)
	return l
}

func TestLiveViewShowsStageTimeAndWhatIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := testLive(t, io.Discard, "queued", "upgrade-ppc64le", "done", "later")
		l.Event(event("queued", result.StageQueue, result.Running, "waiting for libvirt"))
		l.Event(event("upgrade-ppc64le", result.StageReady, result.Running, "waiting for\n\x1b[2J日本語 health"))
		l.Event(event("upgrade-ppc64le", result.StageReady, result.Running, ""))
		l.Event(event("done", "", result.Passed, ""))
		time.Sleep(65 * time.Second)
		for columns, want := range map[int][]string{
			79: {"upgrade-ppc64le ready      1m05s waiting for 日本語 health", "queued          queue      1m05s waiting for libvirt", "1m05s  1 running, 2 pending, 1 passed"},
			39: {"upgr…-ppc64le ready      1m05s waiting…", "queued        queue      1m05s waiting…", "1m05s  1 running, 2 pending, 1 passed"},
		} {
			if got := viewOf(l, columns, 24); !slices.Equal(got, want) {
				t.Errorf("in %d columns:\n%s", columns, strings.Join(got, "\n"))
			}
		}
		for columns := 1; columns < 70; columns++ {
			for _, line := range viewOf(l, columns, 24) {
				if columnsOf(line) > columns {
					t.Errorf("%q is wider than %d", line, columns)
				}
			}
		}
	})
}

func TestLiveViewOfManyJobsFitsTheScreenAndPrintsEachVerdictOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var jobs []string
		for i := range 10_000 {
			jobs = append(jobs, fmt.Sprint("job-", i))
		}
		var out strings.Builder
		l := testLive(t, &out, jobs...)
		fromMany := func(status result.Status) {
			var group conc.WaitGroup
			for chunk := range slices.Chunk(jobs, 500) {
				group.Go(func() {
					for _, job := range chunk {
						l.Event(event(job, "suite", status, ""))
					}
				})
			}
			group.Wait()
		}
		fromMany(result.Running)
		if view := viewOf(l, 79, 10); len(view) != 9 || view[7] != "… and 9993 more" {
			t.Errorf("the view is %q", view)
		}
		fromMany(result.Passed)
		fromMany(result.Passed)
		l.Close()
		if got := strings.Count(out.String(), " passed "); got != len(jobs) {
			t.Errorf("%d verdicts were printed", got)
		}
	})
}

func TestEventsDoNotWaitForATerminalThatHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer reader.Close()
		l := testLive(t, writer, "a")
		time.Sleep(time.Second)
		l.Event(event("a", "suite", result.Running, "still going"))
		if view := viewOf(l, 79, 24); !strings.Contains(view[0], "still going") {
			t.Errorf("the view is %q", view)
		}
	})
}

func TestPlainLinesSayOnlyWhatIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := NewProgress(&out, nil)
		progress.Event(event("a", "ready", result.Running, "waiting for \x1b[31mhealth\r\n::error::x"))
		progress.Event(event("a", "ready", result.Running, "waiting for health ::error::x"))
		progress.Event(event("a", "ready", result.Running, ""))
		progress.Event(event("a", "", result.Failed, "failed after 1s"))
		now := time.Now().Format(time.TimeOnly)
		if want := now + " a: waiting for health ::error::x\n" + now + " a: failed after 1s\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}

//go:build integration

package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"orchestrator/internal/git/gittest"
	"orchestrator/internal/github/githubtest"
)

func TestRateLimitsOutagesAndARestartLoseNoResult(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{})
	pull := l.open(maintainer, false, gittest.Files{"ci/unit.sh": script("until test -e $LAB/go; do sleep 0.1; done")})
	l.awaitStatus(pull.Head, overall+"/unit", "pending")

	var refused atomic.Int32
	l.github.SetFault(func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) bool {
		refused.Add(1)
		http.Error(w, "<html>Unicorn!</html>", http.StatusBadGateway)
		return true
	})
	l.project.Write("go", "")
	l.Until("the run has passed, and could not be reported", func() bool { return len(l.Runs("status=passed")) == 1 && refused.Load() > 0 })
	l.Kill()

	var limit sync.Once
	var reset time.Time
	l.github.SetFault(func(w http.ResponseWriter, r *http.Request, _ func(http.ResponseWriter)) bool {
		if r.Method == http.MethodGet {
			return false
		}
		limit.Do(func() { reset = time.Now().Add(2 * time.Second).Truncate(time.Second) })
		if time.Now().After(reset) {
			return false
		}
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", fmt.Sprint(reset.Unix()))
		http.Error(w, `{"message": "API rate limit exceeded"}`, http.StatusForbidden)
		return true
	})
	l.start()
	l.settle()
	l.Says("rate limit")
	l.hasStatuses(pull.Head, "success", "/unit success")
	l.said(pull, "✅ passed")
	l.ran("unit")
}

func TestThereIsOneCommentThoughItsAnswerIsLostOrItIsDeleted(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{})
	pull, opened := l.github.Open(stranger, true, gittest.Files{"README": "one"})
	// These fill the first pages, and look like the server's own.
	for range 7 {
		pull.Comment(stranger, "<!-- orchestrator ci -->\nmine")
	}
	var lost atomic.Bool
	l.github.SetFault(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) bool {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/comments") || lost.Swap(true) {
			return false
		}
		serve(httptest.NewRecorder())
		w.WriteHeader(http.StatusGatewayTimeout)
		return true
	})
	l.deliver(opened)
	l.settle()
	l.said(pull, pull.Head)
	pull.DeleteComments()
	l.deliver(pull.Push(stranger, gittest.Files{"README": "two"}))
	l.settle()
	l.said(pull, pull.Head)
}

func TestWhatHappenedWhileTheServerWasDownIsCaughtUp(t *testing.T) {
	t.Parallel()
	l := newLab(t, settings{source: `poll = "1s"`})
	approved := l.open(stranger, true, gittest.Files{"README": "one"})
	l.awaitStatus(approved.Head, overall, "pending")
	l.Kill()
	approved.Comment(maintainer, "/ok-to-test "+approved.Head)
	pulls := []*githubtest.Pull{approved}
	for i := range 4 {
		pull, _ := l.github.Open(maintainer, false, gittest.Files{"README": fmt.Sprint(i)})
		pulls = append(pulls, pull)
	}
	l.start()
	for _, pull := range pulls {
		l.awaitStatus(pull.Head, overall, "success")
	}
	l.ran("unit", "unit", "unit", "unit", "unit")
}

// BenchmarkWebhookBurst opens 1,000 pull requests at once, and kills the server as soon as it has answered the last webhook.
func BenchmarkWebhookBurst(b *testing.B) {
	const burst, senders = 1000, 50
	for b.Loop() {
		l := newLab(b, settings{source: `poll = "1h"`})
		commit := l.github.CommitOn("main", "refs/pull/1/head", gittest.Files{"README": "new"})
		deliveries := make(chan githubtest.Delivery, burst)
		for range burst {
			_, opened := l.github.OpenAt(stranger, true, commit)
			deliveries <- opened
		}
		close(deliveries)
		// Nothing but the webhooks may tell the server of them.
		l.github.SetFault(func(w http.ResponseWriter, r *http.Request, _ func(http.ResponseWriter)) bool {
			if !strings.HasSuffix(r.URL.Path, "/pulls") {
				return false
			}
			fmt.Fprint(w, "[]")
			return true
		})
		began := time.Now()
		var sending sync.WaitGroup
		var slowest [senders]time.Duration
		for i := range senders {
			sending.Go(func() {
				for delivery := range deliveries {
					sent := time.Now()
					if answer := l.github.Deliver(delivery); !strings.Contains(answer, "accepted") {
						b.Errorf("a webhook got %q", answer)
					}
					slowest[i] = max(slowest[i], time.Since(sent))
				}
			})
		}
		sending.Wait()
		b.ReportMetric(time.Since(began).Seconds(), "s-to-accept")
		b.ReportMetric(slices.Max(slowest[:]).Seconds(), "s-slowest-answer")
		l.Kill()
		l.start()
		l.settle()
		b.ReportMetric(time.Since(began).Seconds(), "s-to-handle")
		for number := 1; number <= burst; number++ {
			l.said(&githubtest.Pull{Number: number}, "waiting for a maintainer")
		}
	}
}

package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"orchestrator/internal/chore"
	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

const (
	// A job looks at the queue less often the further back it is, and the longer it has waited.
	quickestLook = 50 * time.Millisecond
	slowestLook  = 2 * time.Second
	// A provider that has no room is left alone for firstPause, and twice as long each time after.
	firstPause   = 5 * time.Second
	longestPause = 5 * time.Minute
)

// refusal is a provider's last answer that it has no room.
type refusal struct {
	message string
	pause   time.Duration
	until   time.Time
}

// admit waits for capacity, and starts the attempt's clock.
func (r *runner) admit(ctx context.Context) bool {
	if r.attempt().Admitted() {
		cluster := r.cluster()
		if cluster == nil {
			return true
		}
		// A process that could not write its journal may have released the capacity unrecorded.
		provider, _ := Locate(r.Job, r.Owner, cluster)
		return r.queue(ctx, []pipelines.Provider{provider}) != ""
	}
	if ctx.Err() != nil {
		return false
	}
	admitted := result.Record{Type: result.Admitted}
	if r.Job.Cluster != nil {
		r.enter(result.StageQueue)
		provider := r.queue(ctx, r.Job.Cluster.Providers)
		if provider == "" {
			return false
		}
		if len(look(r, (*result.State).Job).Clusters) > 0 {
			r.machines = false
			if err := r.Site.Reset(); err != nil {
				r.blame(result.Failure{Stage: result.StageQueue, Status: result.Errored, Message: err.Error()}, final)
				return false
			}
		}
		expires := time.Now().Add(lifetime(r.Job, r.TTL)).Truncate(time.Second).Add(time.Second).UTC()
		admitted.Cluster = &result.Cluster{ID: newClusterID(r.Job.Name), Provider: provider, Expires: expires}
	}
	admitted.Until = time.Now().Add(r.Job.Timeout.Std()).UTC()
	r.record(admitted)
	return true
}

// queue returns the provider that has granted capacity, or nothing.
func (r *runner) queue(ctx context.Context, candidates []pipelines.Provider) string {
	since := look(r, func(s *result.State) time.Time { return s.Queued })
	said, saidAt := "", time.Time{}
	for {
		var wanted []pipelines.Provider
		var obstacles []string
		for _, provider := range candidates {
			if refused := r.turnedAway[provider.Name]; time.Now().Before(refused.until) {
				obstacles = append(obstacles, refused.message)
			} else {
				wanted = append(wanted, provider)
			}
		}
		granted, ahead, err := r.Queue.Claim(r.holding, wanted, since)
		if err != nil {
			r.blame(result.Failure{Stage: result.StageQueue, Status: result.Errored, Message: err.Error()}, final)
			return ""
		}
		if granted != "" {
			return granted
		}
		if len(ahead) > 0 {
			obstacles = append(obstacles, "behind "+firstFew(ahead))
		}
		waiting := fmt.Sprintf("capacity on %s: %s", providerNames(candidates), strings.Join(obstacles, "; "))
		// Far back in a long queue, every move would be a record for each who waits.
		if waiting != said && (len(ahead) <= few || time.Since(saidAt) > time.Minute) {
			said, saidAt = waiting, time.Now()
			r.note("waiting for " + waiting)
		}
		last := candidates[len(candidates)-1]
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(p pipelines.Provider) bool { return time.Since(since) >= p.QueueTimeout.Std() })
		if len(candidates) == 0 {
			message := fmt.Sprintf("the queue_timeout of %s passed while waiting for %s", last.QueueTimeout, waiting)
			r.blame(result.Failure{Stage: result.StageQueue, Status: result.Errored, Message: message}, final)
			return ""
		}
		if !chore.Sleep(ctx, nextLook(wanted, len(ahead), time.Since(since))) {
			return ""
		}
	}
}

func nextLook(wanted []pipelines.Provider, ahead int, waited time.Duration) time.Duration {
	if len(wanted) == 0 {
		return slowestLook
	}
	for _, provider := range wanted {
		ahead -= provider.Capacity
	}
	return min(max(quickestLook*time.Duration(ahead+1), quickestLook, waited/100), slowestLook)
}

// turnAway keeps the job from asking a full provider again at once.
func (r *runner) turnAway(provider, message string) {
	pause := min(max(firstPause, 2*r.turnedAway[provider].pause), longestPause)
	r.turnedAway[provider] = refusal{message: message, pause: pause, until: time.Now().Add(pause)}
}

// lifetime is the longest that a job can need its cluster.
func lifetime(job *pipelines.Job, ttl time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	nodes := 0
	for _, group := range job.Cluster.Groups {
		nodes += group.Count
	}
	total := job.Timeout.Std().Seconds() + ttl.Seconds()
	for _, step := range append(job.StepsOf(pipelines.Collect), job.StepsOf(pipelines.Teardown)...) {
		executions := float64(step.Retries + 1)
		if step.Rolling {
			executions *= float64(nodes)
		}
		total += executions * (step.Timeout.Std().Seconds() + step.Grace.Std().Seconds())
	}
	return time.Duration(min(total, century.Seconds()) * float64(time.Second))
}

var notInID = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]+`)

// newClusterID starts with the job's name, for whoever finds the machines, and is short enough
// to be part of a name on every platform.
func newClusterID(job string) string {
	name := strings.Trim(notInID.ReplaceAllString(strings.ToLower(job), "-"), "-")
	name = strings.TrimRight(name[:min(len(name), 12)], "-")
	if name == "" {
		name = "job"
	}
	return name + "-" + strings.ToLower(rand.Text()[:8])
}

func providerNames(list []pipelines.Provider) string {
	var names []string
	for _, provider := range list {
		names = append(names, provider.Name)
	}
	return strings.Join(names, " or ")
}

const few = 4

func firstFew(items []string) string {
	if len(items) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
	}
	return strings.Join(items, ", ")
}

package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"orchestrator/internal/github"
	"orchestrator/internal/result"
	"orchestrator/internal/store"
)

// launches chooses more runs than one commit is ever given.
func (p pullID) launches() store.LaunchFilter {
	return store.LaunchFilter{Source: p.Source, Pull: p.Number, Limit: 500}
}

// pullJob is a job's run on a pull request.
type pullJob struct {
	store.LaunchJob
	kind      string
	cancelled bool
}

func (j pullJob) underWay() bool { return j.Finished.IsZero() && !j.cancelled }

// latestJobs returns the newest run of each job that was asked for, by commit and name.
func latestJobs(newestFirst []store.Launch) map[string]map[string]pullJob {
	latest := map[string]map[string]pullJob{}
	for _, launch := range newestFirst {
		commit := launch.Pull().SHA
		if latest[commit] == nil {
			latest[commit] = map[string]pullJob{}
		}
		for _, job := range launch.Jobs {
			if _, newer := latest[commit][job.Name]; job.Wanted && !newer {
				latest[commit][job.Name] = pullJob{job, launch.Kind, launch.Cancel != ""}
			}
		}
	}
	return latest
}

// toldNote is what GitHub has been told of a pull request. Only its reports write it, one at a time.
type toldNote struct {
	// Statuses holds a digest of each, by commit and name. Text is a digest of the comment.
	Statuses map[string]string `json:"statuses"`
	Comment  int64             `json:"comment"`
	Text     string            `json:"text"`
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// queueReport belongs in the transaction that makes the change. One report that has not begun tells all changes.
func queueReport(ctx context.Context, ledger store.Ledger, id pullID) error {
	if waiting, err := ledger.Waiting(ctx, reportTask+":"+id.String()); waiting || err != nil {
		return err
	}
	_, err := addTask(ctx, ledger, reportTask, "", id.String(), id)
	return err
}

// report tells GitHub whatever differs from what it was last told, so that an outage only delays a result.
func (s *Server) report(ctx context.Context, task store.Task) (err error) {
	var id pullID
	if err := json.Unmarshal([]byte(task.Payload), &id); err != nil {
		return err
	}
	from := s.source(id.Source)
	if from == nil || from.github == nil {
		return nil
	}
	var note pullNote
	var told toldNote
	var launches []store.Launch
	// In a transaction, this comes after any change that counted on this task.
	err = s.store.InLedger(ctx, func(ledger store.Ledger) (err error) {
		if note, err = store.ReadNote[pullNote](ctx, ledger, id.noteName()); err != nil {
			return err
		}
		if told, err = store.ReadNote[toldNote](ctx, ledger, id.noteName()+"/told"); err != nil {
			return err
		}
		launches, err = ledger.Launches(ctx, id.launches())
		return err
	})
	if err != nil {
		return err
	}
	remember := func() error {
		return store.WriteNote(context.WithoutCancel(ctx), s.store.Ledger(), id.noteName()+"/told", told)
	}
	// tell forgets what GitHub shows before it asks: a request may take effect and lose its answer.
	tell := func(set func(string), now string, send func() error) error {
		set("")
		if err := cmp.Or(remember(), ctx.Err()); err != nil {
			return err
		}
		if err := send(); err != nil {
			return err
		}
		set(now)
		return nil
	}
	defer func() { err = errors.Join(err, remember()) }()

	latest := latestJobs(launches)
	statuses := s.statuses(id, note, latest)
	before := told.Statuses
	told.Statuses = make(map[string]string, len(statuses))
	for key := range statuses {
		told.Statuses[key] = before[key]
	}
	for _, key := range slices.Sorted(maps.Keys(statuses)) {
		commit, name, _ := strings.Cut(key, " ")
		if now := digest(fmt.Sprint(statuses[key])); told.Statuses[key] != now {
			err := tell(func(digest string) { told.Statuses[key] = digest }, now, func() error {
				err := from.github.SetStatus(ctx, commit, name, statuses[key])
				if github.Answered(err, http.StatusUnprocessableEntity) && (commit != note.Head || task.Attempts >= 3) {
					s.log.Warn("GitHub will not take a status", "pull", id.String(), "error", err)
					return nil
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	text, worthSaying := s.comment(note, latest[note.Head])
	if now := digest(text); text != "" && told.Text != now && (worthSaying || told.Comment != 0) {
		return tell(func(digest string) { told.Text = digest }, now, func() (err error) {
			told.Comment, err = from.github.PutComment(ctx, id.Number, told.Comment, markerPrefix+" "+id.Source+" -->", text)
			return err
		})
	}
	return nil
}

// statuses returns what GitHub should show, by commit and name.
func (s *Server) statuses(id pullID, note pullNote, latest map[string]map[string]pullJob) map[string]github.Status {
	all, prefix := map[string]github.Status{}, " orchestrator/"+id.Source
	put := func(key, state, description, url string) {
		all[key] = github.Status{State: state, Description: cut(result.OneLine(description), github.LongestDescription), URL: url}
	}
	for commit, jobs := range latest {
		for _, job := range jobs {
			name := prefix + "/" + job.Name
			if job.kind == rehearsal {
				name = prefix + "/rehearse/" + job.Name
			}
			state, description := jobState(job)
			put(commit+name, state, description, s.runURL(job.Run, job.Name))
		}
	}
	if state, description := overallState(note, latest[note.Head]); state != "" {
		put(note.Head+prefix, state, description, fmt.Sprintf("%s/#/runs?source=%s&pull=%d", s.url, id.Source, id.Number))
	}
	return all
}

func jobState(job pullJob) (state, description string) {
	switch job.Status {
	case result.Pending:
		return github.Pending, "Queued"
	case result.Running:
		return github.Pending, "Running"
	case result.Passed:
		return github.Success, "Passed in " + job.Finished.Sub(cmp.Or(job.Started, job.Finished)).Round(time.Second).String()
	case result.Failed, result.Skipped:
		// A job is skipped when one that it needs has failed.
		state = github.Failure
	default:
		state = github.Errored
	}
	description = strings.ToUpper(string(job.Status[:1])) + string(job.Status[1:])
	if job.Optional && job.kind == presubmit {
		description += " (optional)"
	}
	return state, strings.TrimSuffix(description+": "+job.Message, ": ")
}

// overallState is the one status that a branch's rules can require: which jobs run differs from change to change.
func overallState(note pullNote, jobs map[string]pullJob) (state, description string) {
	switch note.State {
	case "", withdrawn:
		return "", ""
	case unapproved:
		return github.Pending, "Waiting for a maintainer to approve this commit"
	case planning:
		return github.Pending, "Planning"
	case broken:
		return github.Failure, "This commit cannot be planned: the comment says why"
	}
	var bad, unstarted []string
	passed := 0
	for _, name := range note.Required {
		switch job, ran := jobs[name]; {
		case !ran:
			unstarted = append(unstarted, name)
		case job.Status == result.Passed:
			passed++
		case !job.Status.Undecided():
			bad = append(bad, name)
		}
	}
	switch {
	case len(bad) > 0:
		return github.Failure, "Did not pass: " + strings.Join(bad, ", ")
	case len(unstarted) > 0:
		return github.Pending, "Comment /retest to start " + strings.Join(unstarted, ", ")
	case passed < len(note.Required):
		return github.Pending, "Waiting for the required jobs"
	case passed == 0:
		return github.Success, "The pipeline is valid, and no job is required"
	}
	return github.Success, "Every required job passed"
}

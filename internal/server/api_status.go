package server

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"orchestrator/internal/git"
	"orchestrator/internal/history"
	"orchestrator/internal/schedule"
	"orchestrator/internal/store"
	"orchestrator/pipelines"
)

type status struct {
	Draining  bool             `json:"draining"`
	Sources   []sourceStatus   `json:"sources"`
	Providers []providerStatus `json:"providers"`
	Tasks     []store.Backlog  `json:"tasks"`
}

type sourceStatus struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	Revision string `json:"revision"`
	Jobs     int    `json:"jobs"`
	Problem  string `json:"problem,omitempty"`
}

type providerStatus struct {
	Name     string        `json:"name"`
	Capacity int           `json:"capacity"`
	Holding  []store.Claim `json:"holding"`
	Waiting  []store.Claim `json:"waiting"`
}

func (s *Server) status(ctx context.Context) (status, error) {
	ledger := s.store.Ledger()
	all := status{Draining: s.draining.Load(), Sources: []sourceStatus{}, Providers: []providerStatus{}}
	for _, followed := range s.sources {
		note, err := store.ReadNote[sourceNote](ctx, ledger, followed.noteName())
		if err != nil {
			return all, err
		}
		one := sourceStatus{Name: followed.Name, Location: git.Redact(followed.Git) + followed.Folder, Problem: note.Problem}
		if good := followed.good.Load(); good != nil {
			one.Revision, one.Jobs = good.commit, len(good.plan.Jobs)
		}
		all.Sources = append(all.Sources, one)
	}
	provider := func(name string) *providerStatus {
		place := slices.IndexFunc(all.Providers, func(p providerStatus) bool { return p.Name == name })
		if place < 0 {
			place, all.Providers = len(all.Providers), append(all.Providers, providerStatus{Name: name, Holding: []store.Claim{}, Waiting: []store.Claim{}})
		}
		return &all.Providers[place]
	}
	for _, configured := range s.config.Providers {
		provider(configured.Name).Capacity = configured.Capacity
	}
	claims, err := ledger.Claims(ctx)
	if err != nil {
		return all, err
	}
	for _, claim := range claims {
		if p := provider(claim.Provider); claim.Held {
			p.Holding = append(p.Holding, claim)
		} else {
			p.Waiting = append(p.Waiting, claim)
		}
	}
	tasks, err := ledger.Backlogs(ctx)
	all.Tasks = listed(tasks)
	return all, err
}

func (s *Server) getStatus(w http.ResponseWriter, r *http.Request) error {
	all, err := s.status(r.Context())
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, all)
}

type jobStatus struct {
	Source   string    `json:"source"`
	Name     string    `json:"name"`
	Provider string    `json:"provider"`
	Arch     string    `json:"arch"`
	Schedule string    `json:"schedule,omitempty"`
	Next     time.Time `json:"next,omitzero"`
	// Runs holds the newest, oldest first.
	Runs []store.LaunchJob `json:"runs"`
}

func (s *Server) listJobs(w http.ResponseWriter, r *http.Request) error {
	p := parameters{Request: r}
	only, words := p.text("source"), strings.Fields(strings.ToLower(p.text("match")))
	offset, limit, runs := p.number("offset", 0, 0, 1<<30), p.number("limit", 100, 1, 1000), p.number("runs", 30, 0, 200)
	if p.err != nil {
		return p.err
	}
	page := struct {
		Total int         `json:"total"`
		Jobs  []jobStatus `json:"jobs"`
	}{Jobs: []jobStatus{}}
	for _, followed := range s.sources {
		good := followed.good.Load()
		if good == nil || only != "" && only != followed.Name {
			continue
		}
		for i := range good.plan.Jobs {
			planned := &good.plan.Jobs[i]
			job := jobStatus{Source: followed.Name, Name: planned.Name}
			if planned.Cluster != nil {
				job.Provider, job.Arch = planned.Cluster.Providers[0].Name, planned.Cluster.Arch
			}
			text := strings.ToLower(job.Source + " " + job.Name + " " + job.Provider + " " + job.Arch)
			if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				continue
			}
			if page.Total++; page.Total <= offset || len(page.Jobs) == limit {
				continue
			}
			if err := s.describeJob(r.Context(), &job, planned.Schedule, runs); err != nil {
				return err
			}
			page.Jobs = append(page.Jobs, job)
		}
	}
	return reply(w, http.StatusOK, page)
}

func (s *Server) describeJob(ctx context.Context, job *jobStatus, spec *pipelines.Schedule, runs int) error {
	ledger := s.store.Ledger()
	recent, err := ledger.RecentJobs(ctx, job.Source, job.Name, runs)
	if job.Runs = listed(recent); err != nil || spec == nil {
		return err
	}
	job.Schedule = schedule.Describe(*spec)
	parsed, err := schedule.Parse(*spec)
	if err != nil {
		return err
	}
	stored, err := ledger.Schedules(ctx, job.Source, job.Name)
	if len(stored) == 0 {
		return err
	}
	state := schedule.State{Reached: stored[0].Reached}
	if spec.MinimumInterval > 0 {
		if state.Running, state.Finished, err = ledger.Activity(ctx, job.Source, job.Name); state.Running != "" {
			return nil
		}
	}
	job.Next = parsed.Coming(state, time.Now()).UTC()
	return err
}

func (s *Server) listSlots(w http.ResponseWriter, r *http.Request) error {
	p := parameters{Request: r}
	limit := p.number("limit", 100, 1, 10_000)
	if p.err != nil {
		return p.err
	}
	slots, err := s.store.Ledger().Slots(r.Context(), p.text("source"), p.text("job"), limit)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string][]store.Slot{"slots": listed(slots)})
}

func (s *Server) search(w http.ResponseWriter, r *http.Request) (err error) {
	p := parameters{Request: r}
	query := history.Query{Failures: true, Spans: true, Logs: p.flag("logs"), Listed: p.number("limit", 10, 0, 100)}
	if query.Jobs = r.URL.Query()["job"]; p.err != nil {
		return p.err
	}
	if text := p.text("q"); text == "" || len(text) > 1000 {
		return refuse(http.StatusBadRequest, "q takes a regular expression of up to 1,000 bytes")
	}
	if query.Pattern, err = history.Compile(p.text("q")); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if text := p.text("max_age"); text != "" {
		age, err := pipelines.ParseDuration(text)
		if err != nil {
			return refuse(http.StatusBadRequest, "max_age: %v", err)
		}
		query.Since = time.Now().Add(-age.Std())
	}
	found, err := history.Search(r.Context(), s.store, query)
	if err != nil {
		return err
	}
	for _, impact := range found.Jobs {
		for i := range impact.Matches {
			hit := &impact.Matches[i]
			// The history's own link may be a path on this machine.
			if _, unknown := s.store.Ledger().Launch(r.Context(), hit.Run); unknown == nil {
				hit.Link = s.runURL(hit.Run, impact.Job)
			} else if !strings.HasPrefix(hit.Link, "https://") {
				hit.Link = ""
			}
		}
	}
	return reply(w, http.StatusOK, found)
}

package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"orchestrator/internal/result"
	"orchestrator/internal/store"
)

// metrics counts what this process has done. What all servers share is read from the store at each scrape.
type metrics struct {
	registry                    *prometheus.Registry
	runs, jobs, slots, webhooks *prometheus.CounterVec
	durations                   *prometheus.HistogramVec
	leftBehind                  prometheus.Gauge
}

func (s *Server) newMetrics() *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "orchestrator_" + name, Help: help}, labels)
	}
	m := &metrics{
		registry: prometheus.NewRegistry(),
		runs:     counter("runs_total", "Runs that ended.", "source", "kind", "status"),
		jobs:     counter("jobs_total", "Jobs of the runs that ended.", "source", "provider", "arch", "status"),
		slots:    counter("slots_total", "Slots of schedules.", "source", "outcome"),
		webhooks: counter("webhooks_total", "Deliveries from GitHub.", "outcome"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "orchestrator_job_duration_seconds", Help: "How long jobs took, their wait for capacity included.", Buckets: prometheus.ExponentialBuckets(15, 2, 12),
		}, []string{"source", "provider", "arch"}),
		leftBehind: prometheus.NewGauge(prometheus.GaugeOpts{Name: "orchestrator_cleanup_failing", Help: "1 if the last gc left something behind."}),
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("orchestrator_"+name, help, labels, nil)
	}
	m.registry.MustRegister(m.runs, m.jobs, m.slots, m.webhooks, m.durations, m.leftBehind,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		statusCollector{
			server:   s,
			capacity: gauge("provider_capacity", "Most clusters at once; 0 is no limit.", "provider"),
			held:     gauge("provider_clusters", "Clusters that hold capacity.", "provider"),
			waiting:  gauge("provider_waiting_jobs", "Jobs that wait for capacity.", "provider"),
			broken:   gauge("source_broken", "1 if the source's newest commit cannot be fetched or planned.", "source"),
			tasks:    gauge("tasks", "Unfinished runs, webhooks, reports and notifications.", "kind"),
		})
	return m
}

func (m *metrics) count(launch store.Launch, outcome result.Run) {
	m.runs.WithLabelValues(launch.Source, launch.Kind, string(outcome.Status)).Inc()
	for _, job := range outcome.Jobs {
		m.jobs.WithLabelValues(launch.Source, job.Provider, job.Arch, string(job.Status)).Inc()
		if !job.Started.IsZero() {
			m.durations.WithLabelValues(launch.Source, job.Provider, job.Arch).Observe(job.Finished.Sub(job.Started).Seconds())
		}
	}
}

type statusCollector struct {
	server                                 *Server
	capacity, held, waiting, broken, tasks *prometheus.Desc
}

func (c statusCollector) Describe(to chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{c.capacity, c.held, c.waiting, c.broken, c.tasks} {
		to <- description
	}
}

func (c statusCollector) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	status, err := c.server.status(ctx)
	if err != nil {
		to <- prometheus.NewInvalidMetric(c.tasks, err)
		return
	}
	set := func(description *prometheus.Desc, value float64, label string) {
		to <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, label)
	}
	for _, provider := range status.Providers {
		set(c.capacity, float64(provider.Capacity), provider.Name)
		set(c.held, float64(len(provider.Holding)), provider.Name)
		set(c.waiting, float64(len(provider.Waiting)), provider.Name)
	}
	for _, source := range status.Sources {
		set(c.broken, oneIf(source.Problem != ""), source.Name)
	}
	backlog := map[string]int{}
	for _, tasks := range status.Tasks {
		backlog[tasks.Kind] = tasks.Count
	}
	for _, w := range c.server.queue.workers {
		set(c.tasks, float64(backlog[w.kind]), w.kind)
	}
}

func oneIf(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}

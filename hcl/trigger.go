package hcl

import (
	"cmp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"orchestrator/pipelines"
)

type scheduleVerdict struct {
	fires bool
	err   error
}

func (b *block) readSchedule() *pipelines.Schedule {
	before := b.l.errors
	b.exactlyOne("cron", "interval", "minimum_interval")
	b.onlyWith("cron", "time_zone")
	schedule := pipelines.Schedule{Cron: b.filled("cron"), Interval: b.period("interval", 0), MinimumInterval: b.period("minimum_interval", 0)}
	if schedule.Cron != "" {
		schedule.TimeZone = cmp.Or(b.filled("time_zone"), "UTC")
	}
	if b.l.errors > before || b.l.CheckSchedule == nil {
		return &schedule
	}
	switch verdict := b.l.judgeSchedule(schedule); {
	case verdict.err != nil:
		culprit, inUTC := "cron", schedule
		if inUTC.TimeZone = "UTC"; b.l.judgeSchedule(inUTC).err == nil {
			culprit = "time_zone"
		}
		b.errorf(culprit, "Invalid schedule", "%s", sentence(verdict.err))
	case !verdict.fires:
		b.l.warnf(b.rangeOf("cron"), "Schedule never fires", "%q names a date that never comes, so the job runs only when it is started by hand.", schedule.Cron)
	}
	return &schedule
}

func (l *loader) judgeSchedule(schedule pipelines.Schedule) scheduleVerdict {
	verdict, done := l.schedules[schedule]
	if !done {
		verdict.fires, verdict.err = l.CheckSchedule(schedule)
		l.schedules[schedule] = verdict
	}
	return verdict
}

func (b *block) readPullRequest() *pipelines.PullRequest {
	trigger := &pipelines.PullRequest{Paths: b.strings("paths"), Optional: b.flag("optional")}
	for _, pattern := range trigger.Paths {
		if pattern == "" || strings.HasPrefix(pattern, "/") || !doublestar.ValidatePattern(pattern) {
			b.errorf("paths", "Invalid glob", `%q matches no path in a repository. Write one such as "docs/**" or "**/*.go".`, pattern)
		}
	}
	return trigger
}

package server

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"orchestrator/internal/rehearse"
	"orchestrator/internal/report"
	"orchestrator/internal/result"
	"orchestrator/pipelines"
)

// command is the words of a line such as "/test upgrade", without the slash.
type command []string

const (
	// markerPrefix starts each comment that a server writes.
	markerPrefix = "<!-- orchestrator"
	mostCommands = 20
	// mostRehearsals is what one command can start.
	mostRehearsals = 35
)

var (
	rehearsalLimits = map[string]int{"": rehearse.DefaultLimit, "more": 20, "max": mostRehearsals}
	commandLine     = regexp.MustCompile(`^ {0,3}/(?i:(ok-to-test|rehearse|retest|test))(\s.*)?$`)
	fenceLine       = regexp.MustCompile("^ {0,3}(```+|~~~+)")
	hiddenText      = regexp.MustCompile(`(?s)<!--.*?(-->|$)`)
)

// parseCommands passes over what is quoted, fenced or hidden. It also passes over a server's own comment,
// which holds words of the pull request's, and may bear a maintainer's name.
func parseCommands(text string) (commands []command) {
	if strings.HasPrefix(text, markerPrefix) {
		return nil
	}
	fence := ""
	for line := range strings.Lines(hiddenText.ReplaceAllString(text, "")) {
		line = strings.TrimRight(line, " \t\r\n")
		if mark := fenceLine.FindStringSubmatch(line); mark != nil && fence == "" {
			fence = mark[1]
		} else if mark != nil && strings.HasPrefix(mark[1], fence) {
			fence = ""
		} else if match := commandLine.FindStringSubmatch(line); match != nil && fence == "" && len(commands) < mostCommands {
			words := strings.Fields(strings.NewReplacer(",", " ", "`", "").Replace(result.Plain(match[2])))
			commands = append(commands, append(command{strings.ToLower(match[1])}, words[:min(len(words), 100)]...))
		}
	}
	return commands
}

func (c command) String() string { return "/" + strings.Join(c, " ") }

// verb returns a /rehearse's only argument, or all of them.
func (c command) verb() string { return strings.ToLower(strings.Join(c[1:], " ")) }

func (c command) aborts() bool { return c[0] == "rehearse" && c.verb() == "abort" }

// needsPlan is false for the commands that start nothing by themselves.
func (c command) needsPlan() bool { return c[0] != "ok-to-test" && !c.aborts() }

// wishes gathers the jobs to start on a pull request's commit.
type wishes struct {
	*pullPlan
	// latest holds where each job's newest run on the commit stands.
	latest map[string]pullJob
	// kinds holds the kind of launch of each job to start.
	kinds map[string]string
}

// add leaves out a job that is under way, and one that has passed unless it is asked for again.
func (w *wishes) add(name string, again bool) (added bool) {
	last, ran := w.latest[name]
	if w.kinds[name] != "" || ran && (last.underWay() || last.Status == result.Passed && !again) {
		return false
	}
	if w.kinds[name] = rehearsal; slices.Contains(w.tests, name) || ran && last.kind == presubmit {
		w.kinds[name] = presubmit
	}
	return true
}

func (w *wishes) addAll(names []string, again bool) (added int) {
	for _, name := range names {
		if w.add(name, again) {
			added++
		}
	}
	return added
}

func (w *wishes) rehearsals(limit int) []string {
	rehearse.Choose(w.affected, limit)
	return rehearse.Selected(w.affected)
}

// obey returns the answer to a command.
func (w *wishes) obey(c command) string {
	var names []string
	again := false
	switch limit, counted := rehearsalLimits[c.verb()]; {
	case c[0] == "retest":
		for _, job := range w.head.Jobs {
			if _, ran := w.latest[job.Name]; ran || slices.Contains(w.tests, job.Name) {
				names = append(names, job.Name)
			}
		}
	case c[0] == "rehearse" && c.verb() == "list":
		return fmt.Sprintf("the change affects %s, listed below", report.Count(len(w.affected), "job"))
	case c[0] == "rehearse" && counted:
		names = w.rehearsals(limit)
	case c[0] == "test" && c.verb() == "all":
		names, again = w.tests, true
	default:
		var refusal string
		if names, refusal = w.named(c); refusal != "" {
			return refusal
		}
		again = true
	}
	added := w.addAll(names, again)
	if c[0] == "test" {
		for _, name := range names {
			if w.kinds[name] != "" {
				w.kinds[name] = presubmit
			}
		}
	}
	switch {
	case added > 0:
		return "started " + report.Count(added, "job")
	case len(names) == 0:
		return "there is no such job to start"
	case again:
		return "under way already"
	}
	return "nothing to start: each job is under way, or has passed"
}

// named returns the jobs that a command's globs match among those that it can start, or why it starts none.
func (w *wishes) named(c command) (names []string, refusal string) {
	var offered []pipelines.Job
	what := "job that runs on pull requests"
	if c[0] == "rehearse" {
		what = "affected job"
	}
	affected := map[string]bool{}
	for _, job := range w.affected {
		affected[job.Name] = true
	}
	for _, job := range w.head.Jobs {
		if c[0] == "test" && job.PullRequest != nil || c[0] == "rehearse" && affected[job.Name] {
			offered = append(offered, job)
		}
	}
	if len(c) == 1 {
		return nil, "name a " + what + ", or all"
	}
	for _, glob := range c[1:] {
		before := len(names)
		for _, job := range offered {
			if byName, _ := path.Match(glob, job.Name); byName || glob == job.Label {
				names = append(names, job.Name)
			}
		}
		if len(names) == before {
			return nil, fmt.Sprintf("no %s matches %s, so nothing was started", what, code(cut(glob, 100)))
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > mostRehearsals {
		return nil, fmt.Sprintf("that names %d jobs, and one command starts at most %d", len(names), mostRehearsals)
	}
	return names, ""
}

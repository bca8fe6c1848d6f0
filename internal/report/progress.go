package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"

	"orchestrator/internal/result"
)

// Progress shows a run while it lasts. Its methods may be called from many goroutines.
type Progress interface {
	Event(result.Event)
	// Write prints whole lines that stay on the screen.
	io.Writer
	// Close ends the display. Write still works afterwards.
	Close()
}

// NewProgress returns the live view on a terminal, and plain lines anywhere else. Jobs names those of the run.
func NewProgress(to io.Writer, jobs []string) Progress {
	if style := StyleFor(to); style.Columns > 0 {
		return newLive(to, style, jobs, func() (int, int) { return terminalSize(to) })
	}
	return &lines{to: to, last: map[string]string{}}
}

// lines prints a line for each event that says something new.
type lines struct {
	mu   sync.Mutex
	to   io.Writer
	last map[string]string
}

func (l *lines) Event(event result.Event) {
	line := result.OneLine(event.Text)
	if event.Job != "" {
		line = strings.TrimSuffix(fmt.Sprintf("%s %s: %s", event.Job, stateOf(event), line), ": ")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.last[event.Job]
	if line == last || event.Text == "" && strings.HasPrefix(last, line) {
		return
	}
	l.last[event.Job] = line
	fmt.Fprintln(l.to, event.Time.Format("15:04:05"), line)
}

func (l *lines) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := io.WriteString(l.to, result.Plain(string(text)))
	return len(text), err
}

func (l *lines) Close() {}

func ended(status result.Status) bool {
	return status != "" && status != result.Pending && status != result.Running
}

// stateOf returns the job's stage, or its verdict once it has one.
func stateOf(event result.Event) string {
	if ended(event.Status) {
		return string(event.Status)
	}
	return cmp.Or(string(event.Stage), string(event.Status))
}

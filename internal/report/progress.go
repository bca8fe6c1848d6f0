package report

import (
	"fmt"
	"io"
	"sync"
	"time"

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
	text := result.OneLine(event.Text)
	l.mu.Lock()
	defer l.mu.Unlock()
	if text == "" || text == l.last[event.Job] {
		return
	}
	if l.last[event.Job] = text; event.Job != "" {
		text = event.Job + ": " + text
	}
	fmt.Fprintln(l.to, event.Time.Local().Format(time.TimeOnly), text)
}

func (l *lines) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := io.WriteString(l.to, result.Plain(string(text)))
	return len(text), err
}

func (l *lines) Close() {}

package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/internal/result"
)

const (
	frameInterval = 125 * time.Millisecond
	// stateColumns fits the longest stage, "provision".
	stateColumns = 9
	timeColumns  = 6
)

// live keeps a line per unfinished job at the bottom of the terminal. Finished jobs scroll away above them.
// Events only change its state, so a terminal that has stopped reading holds up no job.
type live struct {
	to          io.Writer
	style       Style
	size        func() (columns, rows int)
	total       int
	nameColumns int
	started     time.Time

	mu       sync.Mutex
	active   map[string]*liveJob
	verdicts map[string]result.Status
	counts   map[result.Status]int
	// scrolling holds what is yet to be printed above the view: finished jobs, and notices, which have no job.
	scrolling []liveJob
	closed    bool

	// screen guards the terminal and what is known of it.
	screen sync.Mutex
	shown  []liveLine

	stop    chan struct{}
	drawing conc.WaitGroup
}

type liveJob struct {
	result.Event
	since time.Time
}

type liveLine struct {
	text    string
	columns int
}

func newLive(to io.Writer, style Style, jobs []string, size func() (int, int)) *live {
	l := &live{
		to: to, style: style, size: size, total: len(jobs), started: time.Now(), stop: make(chan struct{}),
		active: map[string]*liveJob{}, verdicts: map[string]result.Status{}, counts: map[result.Status]int{},
	}
	for _, name := range jobs {
		l.nameColumns = max(l.nameColumns, len(name))
	}
	l.drawing.Go(func() {
		ticker := time.NewTicker(frameInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				l.draw()
			case <-l.stop:
				return
			}
		}
	})
	return l
}

func (l *live) Event(event result.Event) {
	event.Text = result.OneLine(event.Text)
	l.mu.Lock()
	defer l.mu.Unlock()
	if event.Job == "" {
		l.scrolling = append(l.scrolling, liveJob{Event: event})
		return
	}
	if _, over := l.verdicts[event.Job]; over {
		return
	}
	job := l.active[event.Job]
	if job == nil {
		job = &liveJob{since: event.Time}
		l.active[event.Job] = job
		l.nameColumns = max(l.nameColumns, len(event.Job))
	}
	if event.Text == "" && stateOf(event) == stateOf(job.Event) {
		event.Text = job.Text
	}
	job.Event = event
	if ended(event.Status) {
		delete(l.active, event.Job)
		l.verdicts[event.Job] = event.Status
		l.counts[event.Status]++
		l.scrolling = append(l.scrolling, *job)
	}
}

func (l *live) Write(text []byte) (int, error) {
	l.mu.Lock()
	l.scrolling = append(l.scrolling, liveJob{Event: result.Event{Text: strings.TrimSuffix(result.Plain(string(text)), "\n")}})
	l.mu.Unlock()
	// At once: this may be the last that the process says.
	l.draw()
	return len(text), nil
}

func (l *live) Close() {
	l.mu.Lock()
	wasClosed := l.closed
	l.closed = true
	l.mu.Unlock()
	if !wasClosed {
		close(l.stop)
		l.drawing.Wait()
		l.draw()
	}
}

func (l *live) draw() {
	l.screen.Lock()
	defer l.screen.Unlock()
	columns, rows := l.size()
	// The last column stays empty, for terminals differ on whether filling it wraps the line.
	above, view := l.frame(max(columns-1, 1), rows)
	if len(above) == 0 && slices.Equal(view, l.shown) {
		return
	}
	var out strings.Builder
	out.WriteString("\r")
	up := 0
	for _, line := range l.shown {
		up += 1 + max(line.columns-1, 0)/max(columns, 1) // A terminal that got narrower has wrapped it.
	}
	if up > 0 {
		fmt.Fprintf(&out, "\x1b[%dA", up)
	}
	// Erasing everything first would flicker, and from the top row it pushes a copy into the scrollback.
	const eraseLine, eraseBelow = "\x1b[K", "\x1b[J"
	for _, text := range above {
		out.WriteString(strings.ReplaceAll(text+"\n", "\n", eraseLine+"\n"))
	}
	for _, line := range view {
		out.WriteString(line.text + eraseLine + "\n")
	}
	l.shown = view
	_, _ = io.WriteString(l.to, out.String()+eraseBelow)
}

// frame returns the text that goes above the view for good, and the view.
func (l *live) frame(columns, rows int) (above []string, view []liveLine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, job := range l.scrolling {
		if job.Job == "" {
			above = append(above, job.Text)
		} else {
			above = append(above, l.line(job, job.Time, columns).text)
		}
	}
	l.scrolling = nil
	if l.closed {
		return above, nil
	}
	var running, queued []*liveJob
	for _, job := range l.active {
		if job.Stage == result.StageQueue || job.Status == result.Pending {
			queued = append(queued, job)
		} else {
			running = append(running, job)
		}
	}
	oldestFirst := func(a, b *liveJob) int { return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.Job, b.Job)) }
	slices.SortFunc(running, oldestFirst)
	slices.SortFunc(queued, oldestFirst)
	// One row is for the totals, and one for the cursor.
	jobs, room, now := slices.Concat(running, queued), max(rows-2, 0), time.Now()
	for _, job := range jobs[:min(len(jobs), room)] {
		view = append(view, l.line(*job, now, columns))
	}
	if len(jobs) > room && room > 0 {
		view[room-1] = l.note(fmt.Sprintf("… and %d more", len(jobs)-room+1), columns)
	}
	l.counts[result.Running], l.counts[result.Pending] = len(running), l.total-len(running)-len(l.verdicts)
	return above, append(view, l.note(elapsed(now.Sub(l.started))+"  "+tally(l.counts), columns))
}

func (l *live) note(text string, columns int) liveLine {
	text = fit(text, columns)
	return liveLine{l.style.paint(faint, text), columnsOf(text)}
}

func (l *live) line(job liveJob, now time.Time, columns int) (line liveLine) {
	nameColumns := min(l.nameColumns, max(columns/3, 8))
	for _, cell := range []cell{
		{pad(fitName(job.Job, nameColumns), nameColumns), bold},
		{" " + pad(stateOf(job.Event), stateColumns), statusColors[job.Status]},
		{fmt.Sprintf(" %*s", timeColumns, elapsed(now.Sub(job.since))), faint},
		{strings.TrimRight(" "+job.Text, " "), ""},
	} {
		text := fit(cell.text, columns-line.columns)
		line.text += l.style.paint(cell.color, text)
		line.columns += columnsOf(text)
	}
	return line
}

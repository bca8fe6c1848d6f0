package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"orchestrator/internal/github"
	"orchestrator/internal/store"
)

// pullEvent is a reason to look at a pull request.
type pullEvent struct {
	pullID
	Kind     github.Kind `json:"kind"`
	Sender   string      `json:"sender,omitempty"`
	Commit   string      `json:"commit,omitempty"`
	Approves bool        `json:"approves,omitempty"`
	Commands []command   `json:"commands,omitempty"`
}

// receiveWebhook only stores a delivery: GitHub waits ten seconds for an answer, and never tries again.
func (s *Server) receiveWebhook(w http.ResponseWriter, r *http.Request) error {
	outcome := "refused"
	defer func() { s.metrics.webhooks.WithLabelValues(outcome).Inc() }()
	if s.config.GitHub == nil {
		return refuse(http.StatusNotFound, "the server's configuration has no github block")
	}
	if !github.Signed(r.Header) {
		return refuse(http.StatusUnauthorized, "%v", github.ErrSignature)
	}
	body, err := readBody(w, r, github.LargestDelivery)
	if err != nil {
		return err
	}
	event, err := github.ReadDelivery(r.Header, body, s.webhookSecret)
	if errors.Is(err, github.ErrSignature) {
		return refuse(http.StatusUnauthorized, "%v", err)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	// A delivery's own id is not signed, so it would not tell a repeat.
	id := fmt.Sprintf("%x", sha256.Sum256(body))
	outcome = "ignored"
	for _, from := range s.sources {
		if from.github == nil || !strings.EqualFold(from.Repository, event.Repository) {
			continue
		}
		became, err := from.accept(context.WithoutCancel(r.Context()), id, event)
		if outcome = became; err != nil {
			outcome = "failed"
			return err
		}
	}
	return reply(w, http.StatusAccepted, map[string]string{"outcome": outcome})
}

// accept queues an event once, and says what became of it.
func (s *source) accept(ctx context.Context, id string, event github.Event) (outcome string, err error) {
	task := pullEvent{pullID{s.Name, event.Pull}, event.Kind, event.Sender, event.Commit, event.Approves, parseCommands(event.Text)}
	switch event.Kind {
	case "":
		return "ignored", nil
	case github.Pushed:
		poke(s.poked)
		return "accepted", nil
	case github.Commented, github.Reviewed:
		if len(task.Commands) == 0 && !event.Approves {
			return "ignored", nil
		}
	}
	if event.Kind == github.Commented {
		id = fmt.Sprint("comment-", event.Comment) // catchUp may find it too
	}
	defer poke(s.server.queue.poked)
	added, err := addTask(ctx, s.server.store.Ledger(), eventTask, s.Name+"/"+id, task.String(), task)
	if !added {
		return "repeated", err
	}
	return "accepted", err
}

// sweepNote is how far a source's pull requests have been looked through.
type sweepNote struct {
	// Reached is by GitHub's clock, which counts in seconds, once there has been an update.
	Reached time.Time `json:"reached"`
}

// catchUp finds the pushes and commands whose webhooks never came, as while the server was down.
// What happened before the source was first followed is left alone.
func (s *source) catchUp(ctx context.Context) error {
	ledger, name := s.server.store.Ledger(), "sweep/"+s.Name
	sweep, err := store.ReadNote[sweepNote](ctx, ledger, name)
	if err != nil {
		return err
	}
	if sweep.Reached.IsZero() {
		return store.WriteNote(ctx, ledger, name, sweepNote{time.Now().Truncate(time.Second)})
	}
	// An older comment may have been obeyed, and its task forgotten.
	since := sweep.Reached
	if oldest := time.Now().Add(-deliveriesKept / 2); since.Before(oldest) {
		since = oldest
	}
	pulls, err := s.github.PullsSince(ctx, since)
	if err != nil || len(pulls) == 0 {
		return err
	}
	for _, pull := range pulls {
		id := fmt.Sprintf("sweep-%d-%s-%t-%d", pull.Number, pull.Head, pull.Open, pull.Updated.Unix())
		if _, err := s.accept(ctx, id, github.Event{Kind: github.Changed, Pull: pull.Number}); err != nil {
			return err
		}
		comments, err := s.github.Comments(ctx, pull.Number, since)
		if err != nil {
			return err
		}
		for _, comment := range comments {
			// Someone other than its author may have edited it.
			if comment.Edited {
				continue
			}
			event := github.Event{Kind: github.Commented, Pull: pull.Number, Sender: comment.Author, Text: comment.Body, Comment: comment.ID}
			if _, err := s.accept(ctx, "", event); err != nil {
				return err
			}
		}
	}
	return store.WriteNote(ctx, ledger, name, sweepNote{pulls[0].Updated})
}

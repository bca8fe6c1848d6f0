package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"
)

// asMetadata leaves out of a list all but each object's name and version.
const asMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," + asJSON

// errClosed is the orderly end of a watch, which a server brings about from time to time.
var errClosed = errors.New("the server closed the watch")

// event is one change that a watch delivers.
type event struct {
	kind   string
	object object
	at     time.Time
}

// source is where the objects of a check are listed and watched.
type source struct {
	client   *client
	resource resource
	rule     *rule
}

func (s source) query() url.Values {
	query := url.Values{}
	if s.rule.Selector != "" {
		query.Set("labelSelector", s.rule.Selector)
	}
	if len(s.rule.Names) == 1 {
		query.Set("fieldSelector", "metadata.name="+s.rule.Names[0])
	}
	return query
}

// list names no resource version, so the answer is never an old one from a cache.
func (s source) list(ctx context.Context, accept string) (listing, error) {
	return get[listing](ctx, s.client, s.resource.path(s.rule.Namespace), s.query(), accept)
}

// watch sends each change after a position, until it returns why it ended.
func (s source) watch(ctx context.Context, position string, events chan<- event) error {
	query := s.query()
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", position)
	body, err := s.client.open(ctx, s.resource.path(s.rule.Namespace), query, asJSON)
	if err != nil {
		return err
	}
	defer body.Close()
	decoder := json.NewDecoder(body)
	for {
		var frame struct {
			Type   string
			Object json.RawMessage
		}
		if err := decoder.Decode(&frame); errors.Is(err, io.EOF) {
			return errClosed
		} else if err != nil {
			return fmt.Errorf("the watch broke: %w", err)
		}
		change := event{kind: frame.Type, at: time.Now()}
		if frame.Type == "ERROR" {
			var refused refusal
			return errors.Join(json.Unmarshal(frame.Object, &refused), refused)
		}
		if err := json.Unmarshal(frame.Object, &change.object); err != nil {
			return fmt.Errorf("read a change: %w", err)
		}
		select {
		case events <- change:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

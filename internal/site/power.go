package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"orchestrator/internal/remote"
	"orchestrator/providers"
)

// lastLook is how long a node that is about to be restarted has to name its boot. It may be hung.
const lastLook = 30 * time.Second

// Power stops, starts, reboots or deletes a node, from any process. After start and reboot
// it waits until the node answers from its new boot.
func (s *Site) Power(ctx context.Context, name string, action providers.PowerAction) error {
	view, err := s.current(ctx)
	if err != nil {
		return err
	}
	if _, err := view.node(name); err != nil && (action != providers.Delete || view == nil || !s.planned(name)) {
		return err
	}
	provider, err := s.config.Provider(view.provider)
	if err != nil {
		return err
	}
	var before string
	var client *remote.Client
	if action == providers.Reboot {
		client, before = s.lastBoot(ctx, name)
	}
	// Noted before too, in case this process dies half way.
	if err := s.noteChange(name); err != nil {
		return err
	}
	err = provider.Power(ctx, view.ref, name, action)
	if errors.Is(err, errors.ErrUnsupported) && before != "" {
		if _, err = client.OutputNow(ctx, rebootScript); remote.IsDropped(err) {
			err = nil
		}
	} else if errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("provider %s cannot do that", view.provider.Name)
	}
	if err = errors.Join(err, s.noteChange(name)); err == nil && (action == providers.Start || action == providers.Reboot) {
		err = s.awaitBoot(ctx, name, before)
	}
	if err != nil {
		return fmt.Errorf("%s node %s: %w", action, name, err)
	}
	return nil
}

const rebootScript = `PATH=$PATH:/sbin:/usr/sbin; if [ "$(id -u)" = 0 ]; then reboot; else sudo -n reboot; fi`

func (s *Site) planned(name string) bool {
	if cluster := s.config.Job.Cluster; cluster != nil {
		for _, group := range cluster.Groups {
			for index := range group.Count {
				if name == (providers.NodeGroup{Name: group.Name}).NodeName(index) {
					return true
				}
			}
		}
	}
	return false
}

// lastBoot also has the node write out its files, since a provider may reset it without asking.
func (s *Site) lastBoot(ctx context.Context, name string) (*remote.Client, string) {
	node, err := s.reach(ctx, name)
	if err != nil || node.client == nil {
		return nil, ""
	}
	ctx, cancel := context.WithTimeout(ctx, lastLook)
	defer cancel()
	if _, err := node.client.Output(ctx, ":"); err != nil {
		return nil, ""
	}
	id, _ := node.client.BootID(ctx)
	_, _ = node.client.OutputNow(ctx, "sync")
	return node.client, id
}

func (s *Site) awaitBoot(ctx context.Context, name, before string) error {
	limit := cmp.Or(s.bootLimit, remote.DefaultPatience.Boot)
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last error
	for {
		node, err := s.reach(waiting, name)
		if err == nil && node.client != nil {
			var id string
			if id, err = node.client.BootID(waiting); err == nil && id == before && before != "" {
				err = errors.New("it is still in the same boot")
			}
		}
		if _, mismatch := errors.AsType[*remote.HostKeyError](err); err == nil || mismatch {
			return err
		}
		if last == nil || waiting.Err() == nil {
			last = err
		}
		select {
		case <-waiting.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("no new boot within %s: %w", limit, last)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// noteChange adds a node to the power file, by which every site of the job learns that its view is stale.
func (s *Site) noteChange(node string) error {
	err := os.MkdirAll(s.config.Private, 0o700)
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(s.private(powerName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	if err == nil {
		_, err = file.WriteString(node + "\n")
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("tell the job of the change: %w", err)
	}
	return nil
}

func (s *Site) changes() string {
	text, _ := os.ReadFile(s.private(powerName))
	return string(text)
}

func (s *Site) changesOf(node string) (count int) {
	for name := range strings.FieldsSeq(s.changes()) {
		if name == node {
			count++
		}
	}
	return count
}

package site

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"

	"orchestrator/internal/pluginhost"
	"orchestrator/internal/remote"
	"orchestrator/pipelines"
	"orchestrator/providers"
)

var errNoCluster = errors.New("the job has no cluster")

// view is the cluster as last seen. It never changes: a newer one replaces it.
type view struct {
	providers.Cluster
	provider pipelines.Provider
	ref      providers.Ref
	// changes is how much of the power file it takes into account.
	changes int
}

// client is the way to a node for as long as its access stays the same.
type client struct {
	*remote.Client
	access providers.SSHAccess
}

// node is a node that is running. client is nil for a local one.
type node struct {
	providers.Node
	client *remote.Client
}

// Request completes what the plan asks of a provider with the job's public key. When final,
// it also reads the files that prepare steps may have made.
func (s *Site) Request(provider pipelines.Provider, stamp providers.Stamp, final bool) (providers.Request, error) {
	cluster := s.config.Job.Cluster
	if cluster == nil {
		return providers.Request{}, errNoCluster
	}
	key, err := s.jobKey()
	if err != nil {
		return providers.Request{}, err
	}
	request := pluginhost.Request(s.config.Job.Dir, provider, cluster)
	request.Stamp, request.SSHPublicKey = stamp, key.public
	_ = s.makeFolders()
	for i, group := range cluster.Groups {
		if file := group.ImageFile; file != nil && file.RunTime() {
			request.Groups[i].ImageFile = s.admitted.source(*file)
		}
		if file := group.UserDataFile; file != nil && (final || !file.RunTime()) {
			if request.Groups[i].UserData, err = s.admitted.read(*file); err != nil {
				return request, fmt.Errorf("user_data_file of nodes %q: %w", group.Name, err)
			}
		}
	}
	return request, nil
}

// Attach points later steps and checks at a cluster. It writes nothing and dials nothing.
func (s *Site) Attach(provider pipelines.Provider, stamp providers.Stamp, cluster providers.Cluster) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.view = &view{Cluster: cluster, provider: provider, ref: providers.Ref{Options: providers.Options(provider.Options), Stamp: stamp}}
	return nil
}

// Nodes names the nodes of these groups that have not been deleted, in order.
func (s *Site) Nodes(ctx context.Context, groups []string) ([]string, error) {
	view, err := s.current(ctx)
	if err != nil {
		return nil, err
	} else if view == nil {
		return nil, errNoCluster
	}
	var names []string
	for _, node := range view.nodesOf(groups) {
		names = append(names, node.Name)
	}
	return names, nil
}

func (v *view) nodesOf(groups []string) []providers.Node {
	var nodes []providers.Node
	for i, group := range groups {
		for _, node := range v.Nodes {
			if node.Group == group && !slices.Contains(groups[:i], group) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

func (v *view) node(name string) (providers.Node, error) {
	if v == nil {
		return providers.Node{}, errNoCluster
	}
	var names []string
	for _, node := range v.Nodes {
		if node.Name == name {
			return node, nil
		}
		names = append(names, node.Name)
	}
	if len(names) == 0 {
		return providers.Node{}, fmt.Errorf("the cluster has no node %q, and no other", name)
	}
	return providers.Node{}, fmt.Errorf("the cluster has no node %q: it has %s", name, strings.Join(names[:min(len(names), 20)], ", "))
}

func (s *Site) attached() *view {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.view
}

// current returns the cluster, or nil, and asks the provider again if any process has changed a node.
// With an error it returns the cluster as last seen.
func (s *Site) current(ctx context.Context) (*view, error) {
	view := s.attached()
	if view == nil {
		return nil, nil
	}
	if info, err := os.Stat(s.private(powerName)); err != nil || info.Size() == int64(view.changes) {
		return view, nil
	}
	return s.refresh(ctx, view)
}

// refresh replaces a view, unless another call already has.
func (s *Site) refresh(ctx context.Context, stale *view) (*view, error) {
	unlock, err := lock(ctx, s.refreshing)
	if err != nil {
		return stale, err
	}
	defer unlock()
	changes := s.changes()
	if view := s.attached(); view == nil || view != stale && view.changes == len(changes) {
		return view, nil
	}
	fresh := *stale
	provider, err := s.config.Provider(stale.provider)
	if err == nil {
		fresh.Cluster, err = provider.Get(ctx, stale.ref)
	}
	if err != nil {
		return stale, fmt.Errorf("ask provider %s about the nodes: %w", stale.provider.Name, err)
	}
	fresh.changes = len(changes)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.view == nil || s.view.ref.Stamp.Cluster != fresh.ref.Stamp.Cluster {
		return s.view, nil
	}
	for _, name := range strings.Fields(changes[min(s.view.changes, len(changes)):]) {
		if client := s.clients[name]; client != nil {
			client.Disconnect()
		}
	}
	s.view = &fresh
	return s.view, nil
}

// reach returns a node that is running. It dials nothing.
func (s *Site) reach(ctx context.Context, name string) (*node, error) {
	view, _ := s.current(ctx)
	found, err := view.node(name)
	if err == nil && found.State != providers.Running {
		view, _ = s.refresh(ctx, view)
	}
	if found, err = view.running(name); err != nil || found.Local != nil {
		return &node{Node: found}, err
	}
	client, err := s.clientOf(view, found)
	return &node{Node: found, client: client}, err
}

func (v *view) running(name string) (providers.Node, error) {
	node, err := v.node(name)
	switch {
	case err != nil:
	case node.State == providers.Stopped:
		err = fmt.Errorf("node %s is stopped", name)
	case node.State == providers.Lost:
		err = fmt.Errorf("node %s is lost: its platform took it away", name)
	case node.Local == nil && node.SSH == nil:
		err = fmt.Errorf("node %s has not been made", name)
	}
	return node, err
}

func (s *Site) clientOf(view *view, node providers.Node) (*remote.Client, error) {
	key, err := s.jobKey()
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if known := s.clients[node.Name]; known != nil && reflect.DeepEqual(known.access, *node.SSH) {
		return known.Client, nil
	} else if known != nil {
		s.retired = append(s.retired, known.Client)
	}
	config := remote.Config{
		Node: node.Name, Address: node.SSH.Address, User: node.SSH.User, Key: key.signer, HostKeys: node.SSH.HostKeys,
		Pin:      func(line string) { s.pin(node.Name, line) },
		Gone:     func(ctx context.Context) error { return s.gone(ctx, node) },
		Patience: s.config.Patience,
	}
	if len(config.HostKeys) == 0 {
		config.HostKeys = s.pinned(node.Name)
	}
	if view.Tunnelled {
		config.Dial = func(ctx context.Context, address string) (net.Conn, error) { return s.tunnel(ctx, view, address) }
	}
	config.Dial = s.fenced(config.Dial)
	s.clients[node.Name] = &client{Client: remote.NewClient(config), access: *node.SSH}
	return s.clients[node.Name].Client, nil
}

// gone says why a node that does not answer never will, if its provider knows.
func (s *Site) gone(ctx context.Context, node providers.Node) error {
	if err := s.fence(ctx); err != nil {
		return err
	}
	view := s.attached()
	if view == nil {
		return errNoCluster
	}
	view, err := s.refresh(ctx, view)
	if providers.ClassOf(err) == providers.NotFound {
		return fmt.Errorf("node %s is gone, with its cluster", node.Name)
	} else if err != nil {
		return nil
	}
	now, err := view.running(node.Name)
	if err == nil && now.SSH != nil && now.SSH.Address != node.SSH.Address {
		return fmt.Errorf("node %s was restarted, and has moved to %s", node.Name, now.SSH.Address)
	}
	return err
}

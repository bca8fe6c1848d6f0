package local

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"orchestrator/providers"
)

const (
	format     = 1
	recordName = "cluster.json"
)

// The variables that every process on a node has.
const (
	clusterMarker = "ORCHESTRATOR_LOCAL_CLUSTER"
	nodeMarker    = "ORCHESTRATOR_LOCAL_NODE"
	bootVariable  = "NODE_BOOT_ID"
)

var errNewer = errors.New("it was made by a newer orchestrator: upgrade this one")

// record is all that is known of a cluster.
type record struct {
	Format    int                      `json:"format"`
	Stamp     providers.Stamp          `json:"stamp"`
	Subnet    netip.Prefix             `json:"subnet,omitzero"`
	Created   bool                     `json:"created,omitempty"`
	Nodes     []node                   `json:"nodes,omitempty"`
	Endpoints []providers.EndpointSpec `json:"endpoints,omitempty"`
	Deleted   []string                 `json:"deleted,omitempty"`
}

type node struct {
	Name    string              `json:"name"`
	Group   string              `json:"group"`
	Index   int                 `json:"index"`
	Address netip.Addr          `json:"address"`
	State   providers.NodeState `json:"state"`
	BootID  string              `json:"boot_id,omitempty"`
}

func (n *node) boot() { n.State, n.BootID = providers.Running, rand.Text() }

func (r *record) cluster(f *folder) providers.Cluster {
	cluster := providers.Cluster{Domain: r.Stamp.Cluster + ".test"}
	if r.Subnet.IsValid() {
		cluster.CIDR = r.Subnet.String()
	}
	for _, n := range r.Nodes {
		shown := providers.Node{Name: n.Name, Group: n.Group, Index: n.Index, Arch: machineArch(), Address: n.Address.String(), State: n.State}
		if r.Created {
			home := f.home(n.Name)
			shown.Local = &providers.LocalAccess{Home: home, Env: map[string]string{clusterMarker: f.path, nodeMarker: home, bootVariable: n.BootID}}
			if _, err := os.Lstat(home); errors.Is(err, fs.ErrNotExist) {
				shown.State = providers.Lost
			}
		}
		cluster.Nodes = append(cluster.Nodes, shown)
	}
	if !r.Created {
		return cluster
	}
	for _, spec := range r.Endpoints {
		endpoint := providers.Endpoint{Name: spec.Name}
		for _, n := range r.Nodes {
			if slices.Contains(spec.On, n.Group) {
				endpoint.Addresses = append(endpoint.Addresses, netip.AddrPortFrom(n.Address, uint16(spec.Port)).String())
			}
		}
		cluster.Endpoints = append(cluster.Endpoints, endpoint)
	}
	return cluster
}

// read returns the record. With errNewer it also returns what could be understood of it.
func (f *folder) read() (*record, error) {
	path := filepath.Join(f.path, recordName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.notFound()
	}
	if err != nil {
		return nil, err
	}
	var r record
	err = json.Unmarshal(text, &r)
	switch {
	case r.Format > format:
		return &r, fmt.Errorf("%s has format %d: %w", path, r.Format, errNewer)
	case err != nil || r.Format != format:
		return nil, fmt.Errorf("%s is damaged: the cluster can only be destroyed", path)
	}
	return &r, nil
}

// write replaces the record in one step. The caller holds the lock.
func (f *folder) write(r *record) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(f.path, recordName)
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o600); err != nil {
		return fmt.Errorf("record the cluster: %w", err)
	}
	return os.Rename(path+".new", path)
}

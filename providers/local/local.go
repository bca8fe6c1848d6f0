// Package local is the built-in provider: a node is a folder and a loopback address on this machine.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"orchestrator/providers"
)

// DirVariable names the folder that holds the clusters, in place of the default.
const DirVariable = "ORCHESTRATOR_LOCAL_DIR"

// Provider makes clusters on this machine.
type Provider struct {
	// Dir holds the clusters. If it is empty, DirVariable or the default does.
	Dir string
}

// Describe implements providers.Provider.
func (Provider) Describe(context.Context) (providers.Description, error) {
	return providers.Description{Capabilities: []string{providers.CapabilityReboot}}, nil
}

// Validate implements providers.Provider.
func (Provider) Validate(_ context.Context, request providers.Request) ([]string, error) {
	if err := checkArch("arch", request.Arch); err != nil {
		return nil, err
	}
	nodes := 0
	for _, group := range request.Groups {
		if err := checkArch("nodes."+group.Name+".arch", group.Arch); err != nil {
			return nil, err
		}
		if !legalGroup.MatchString(group.Name) {
			return nil, providers.Invalidf("nodes."+group.Name, "%q cannot name a node's folder", group.Name)
		}
		if nodes += group.Count; nodes > maxNodes {
			return nil, providers.Invalidf("nodes."+group.Name+".count", "a local cluster has at most %d nodes", maxNodes)
		}
	}
	for _, endpoint := range request.Endpoints {
		if endpoint.Balanced {
			return nil, providers.Invalidf("endpoint."+endpoint.Name+".balanced",
				"provider local has no load_balancer: without balanced, the endpoint has one address for each node")
		}
	}
	return []string{providers.CapabilityReboot}, nil
}

func checkArch(attribute, arch string) error {
	if arch == "" || arch == machineArch() {
		return nil
	}
	return providers.Invalidf(attribute, `provider local runs only this machine's architecture, %s: for %s use provider = "libvirt"`, machineArch(), arch)
}

func machineArch() string {
	switch runtime.GOARCH {
	case "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	}
	return runtime.GOARCH
}

// Reserve implements providers.Provider.
func (p Provider) Reserve(ctx context.Context, request providers.Request) (providers.Cluster, error) {
	return p.build(ctx, request, func(*folder, *record) error { return nil })
}

// Create implements providers.Provider.
func (p Provider) Create(ctx context.Context, request providers.Request, progress func(string)) (providers.Cluster, error) {
	return p.build(ctx, request, func(f *folder, r *record) error {
		if r.Created {
			return nil
		}
		progress("making the nodes' homes in " + f.path)
		for _, group := range request.Groups {
			if group.HasUserData {
				progress(fmt.Sprintf("local nodes do not boot, so the user data of %q is not applied", group.Name))
			}
		}
		for i := range r.Nodes {
			node := &r.Nodes[i]
			if err := errors.Join(ctx.Err(), os.MkdirAll(f.home(node.Name), 0o700)); err != nil {
				return fmt.Errorf("make node %s: %w", node.Name, err)
			}
			node.boot()
		}
		r.Created = true
		return f.write(r)
	})
}

// build reserves a cluster unless it is reserved, and then acts on it under its lock.
func (p Provider) build(ctx context.Context, request providers.Request, then func(*folder, *record) error) (providers.Cluster, error) {
	if _, err := p.Validate(ctx, request); err != nil {
		return providers.Cluster{}, err
	}
	f, err := p.folder(request.Stamp)
	if err != nil {
		return providers.Cluster{}, err
	}
	unlock, err := f.lock(ctx, true)
	if err != nil {
		return providers.Cluster{}, err
	}
	defer unlock()
	r, err := f.read()
	if providers.ClassOf(err) == providers.NotFound {
		r = &record{Format: format, Stamp: request.Stamp}
		err = f.write(r)
	}
	if err == nil && !r.Subnet.IsValid() {
		err = reserve(f, r, request)
	}
	if err == nil {
		err = then(f, r)
	}
	if err != nil {
		return providers.Cluster{}, err
	}
	return r.cluster(f), nil
}

func reserve(f *folder, r *record, request providers.Request) (err error) {
	if r.Subnet, err = machineClaims(f).take(f.path); err != nil {
		return err
	}
	r.Endpoints = request.Endpoints
	for _, group := range request.Groups {
		for index := range group.Count {
			r.Nodes = append(r.Nodes, node{
				Name: group.NodeName(index), Group: group.Name, Index: index,
				Address: address(r.Subnet, len(r.Nodes)), State: providers.Reserved,
			})
		}
	}
	if err := checkBindable(r.Nodes); err != nil {
		return err
	}
	return f.write(r)
}

// Get implements providers.Provider.
func (p Provider) Get(_ context.Context, ref providers.Ref) (providers.Cluster, error) {
	f, err := p.folder(ref.Stamp)
	if err != nil {
		return providers.Cluster{}, err
	}
	r, err := f.read()
	if err != nil {
		return providers.Cluster{}, err
	}
	return r.cluster(f), nil
}

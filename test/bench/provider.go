package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"orchestrator/pipelines"
	"orchestrator/providers"
)

// sshProvider presents a server that already runs as a cluster of one node.
type sshProvider struct{}

type sshOptions struct{ Address, User, Keys string }

func (sshProvider) Describe(context.Context) (description providers.Description, err error) {
	for _, name := range []string{"address", "user", "keys"} {
		description.Provider = append(description.Provider, providers.Option{Name: name, Type: "string", Required: true})
	}
	return description, nil
}

func (sshProvider) Validate(context.Context, providers.Request) ([]string, error) { return nil, nil }

func (p sshProvider) Reserve(ctx context.Context, request providers.Request) (providers.Cluster, error) {
	return p.Get(ctx, request.Ref)
}

func (p sshProvider) Create(ctx context.Context, request providers.Request, _ func(string)) (providers.Cluster, error) {
	var options sshOptions
	if err := providers.Decode(request.Options, &options); err != nil {
		return providers.Cluster{}, err
	}
	keys, err := os.OpenFile(options.Keys, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return providers.Cluster{}, err
	}
	_, err = fmt.Fprintln(keys, request.SSHPublicKey)
	if err := errors.Join(err, keys.Close()); err != nil {
		return providers.Cluster{}, err
	}
	return p.Get(ctx, request.Ref)
}

func (sshProvider) Get(_ context.Context, ref providers.Ref) (providers.Cluster, error) {
	var options sshOptions
	err := providers.Decode(ref.Options, &options)
	return providers.Cluster{Domain: "bench.test", CIDR: "127.0.0.0/24", Nodes: []providers.Node{{
		Name: "node-0", Group: "node", Arch: pipelines.HostArch(), Address: "127.0.0.1", State: providers.Running,
		SSH: &providers.SSHAccess{Address: options.Address, User: options.User},
	}}}, err
}

func (sshProvider) Destroy(context.Context, providers.Ref) error { return nil }

func (sshProvider) List(context.Context, providers.Options) ([]providers.Stamp, error) {
	return nil, nil
}

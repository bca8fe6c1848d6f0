package engine

import (
	"context"
	"io"
	"net"

	"orchestrator/internal/pluginhost"
	"orchestrator/internal/store"
	"orchestrator/pipelines"
	"orchestrator/providers"
)

// provider opens one of a job's providers. In a shift, no call reaches it once the job is another worker's.
func (r *Run) provider(plan *pipelines.Job, planned pipelines.Provider) (pluginhost.Provider, error) {
	provider, err := openProvider(r.engine.Plugins, plan.Dir, planned)
	if err != nil || r.shift == nil {
		return provider, err
	}
	return fencedProvider{provider, r.shift.Holder}, nil
}

// fencedProvider has the database confirm the lease before each call that changes something.
type fencedProvider struct {
	pluginhost.Provider
	holder *store.Holder
}

func (p fencedProvider) Reserve(ctx context.Context, request providers.Request) (providers.Cluster, error) {
	if err := p.holder.Confirm(ctx); err != nil {
		return providers.Cluster{}, err
	}
	return p.Provider.Reserve(ctx, request)
}

func (p fencedProvider) Create(ctx context.Context, request providers.Request, progress func(string)) (providers.Cluster, error) {
	if err := p.holder.Confirm(ctx); err != nil {
		return providers.Cluster{}, err
	}
	return p.Provider.Create(ctx, request, progress)
}

func (p fencedProvider) Destroy(ctx context.Context, ref providers.Ref) error {
	if err := p.holder.Confirm(ctx); err != nil {
		return err
	}
	return p.Provider.Destroy(ctx, ref)
}

func (p fencedProvider) Power(ctx context.Context, ref providers.Ref, node string, action providers.PowerAction) error {
	if err := p.holder.Confirm(ctx); err != nil {
		return err
	}
	return p.Provider.Power(ctx, ref, node, action)
}

func (p fencedProvider) Get(ctx context.Context, ref providers.Ref) (providers.Cluster, error) {
	if err := p.holder.Check(ctx); err != nil {
		return providers.Cluster{}, err
	}
	return p.Provider.Get(ctx, ref)
}

func (p fencedProvider) List(ctx context.Context, options providers.Options) ([]providers.Stamp, error) {
	if err := p.holder.Check(ctx); err != nil {
		return nil, err
	}
	return p.Provider.List(ctx, options)
}

func (p fencedProvider) Console(ctx context.Context, ref providers.Ref, node string, to io.Writer) error {
	if err := p.holder.Check(ctx); err != nil {
		return err
	}
	return p.Provider.Console(ctx, ref, node, to)
}

func (p fencedProvider) Dial(ctx context.Context, ref providers.Ref, address string) (net.Conn, error) {
	if err := p.holder.Check(ctx); err != nil {
		return nil, err
	}
	return p.Provider.Dial(ctx, ref, address)
}

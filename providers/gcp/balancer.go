package gcp

import (
	"context"
	"maps"
	"slices"
	"strconv"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"orchestrator/internal/cloud"
	"orchestrator/providers"
)

// healthCheckers are Google's ranges that probe the machines behind a passthrough load balancer.
var healthCheckers = map[string][]string{
	"EXTERNAL": {"35.191.0.0/16", "209.85.152.0/22", "209.85.204.0/22"},
	"INTERNAL": {"35.191.0.0/16", "130.211.0.0/22"},
}

// pool is the nodes of one group in one zone. A machine can be in only one balanced instance group, so endpoints share them.
type pool struct{ group, zone string }

// balancerName names an endpoint's health check, backend service and forwarding rule.
func (c *cluster) balancerName(endpoint providers.EndpointSpec) string {
	return c.name("lb", endpoint.Name)
}

// balance gives each balanced endpoint a passthrough network load balancer. It keeps the client's address, so the firewall still decides.
func (b *builder) balance(ctx context.Context) error {
	scheme := "EXTERNAL"
	if b.state.Private {
		scheme = "INTERNAL"
	}
	var ports []int
	members := map[pool][]*computepb.Instance{}
	for _, endpoint := range b.state.Balanced() {
		ports = append(ports, endpoint.Port)
		for _, node := range b.state.On(endpoint.On) {
			instance := b.state.instances[node.Name]
			if key := (pool{node.Group, zoneOf(instance)}); !slices.Contains(members[key], instance) {
				members[key] = append(members[key], instance)
			}
		}
	}
	slices.Sort(ports)
	if err := b.admit(ctx, healthRule, healthCheckers[scheme], slices.Compact(ports)); err != nil {
		return err
	}
	pools := slices.Collect(maps.Keys(members))
	if err := cloud.Each(pools, func(p pool) error { return b.gather(ctx, p, members[p]) }); err != nil {
		return err
	}
	return cloud.Each(b.state.Balanced(), func(endpoint providers.EndpointSpec) error {
		var backends []*computepb.Backend
		for _, p := range pools {
			if slices.Contains(endpoint.On, p.group) {
				backends = append(backends, &computepb.Backend{Group: new(b.link("zones/"+p.zone, "instanceGroups", b.name("group", p.group))), BalancingMode: new("CONNECTION")})
			}
		}
		return b.forward(ctx, endpoint, scheme, backends)
	})
}

func (b *builder) gather(ctx context.Context, p pool, instances []*computepb.Instance) error {
	name := b.name("group", p.group)
	if err := ensure(ctx, b.cluster, "instanceGroups", name, func() (*computepb.InstanceGroup, error) {
		return b.groups.Get(ctx, &computepb.GetInstanceGroupRequest{Project: b.Project, Zone: p.zone, InstanceGroup: name})
	}, func(id *string) (*compute.Operation, error) {
		return b.groups.Insert(ctx, &computepb.InsertInstanceGroupRequest{Project: b.Project, Zone: p.zone, RequestId: id, InstanceGroupResource: &computepb.InstanceGroup{
			Name: &name, Description: b.description(),
		}})
	}); err != nil {
		return err
	}
	// One at a time, because one that is a member already fails a whole request.
	return cloud.Each(instances, func(instance *computepb.Instance) error {
		return except(operate(ctx, "compute.instanceGroups.update", func(id *string) (*compute.Operation, error) {
			return b.groups.AddInstances(ctx, &computepb.AddInstancesInstanceGroupRequest{
				Project: b.Project, Zone: p.zone, InstanceGroup: name, RequestId: id,
				InstanceGroupsAddInstancesRequestResource: &computepb.InstanceGroupsAddInstancesRequest{Instances: []*computepb.InstanceReference{{Instance: instance.SelfLink}}},
			})
		}), "memberalreadyexists")
	})
}

func (b *builder) forward(ctx context.Context, endpoint providers.EndpointSpec, scheme string, backends []*computepb.Backend) error {
	name, region := b.balancerName(endpoint), "regions/"+b.Region
	if err := ensure(ctx, b.cluster, "regionHealthChecks", name, func() (*computepb.HealthCheck, error) {
		return b.checks.Get(ctx, &computepb.GetRegionHealthCheckRequest{Project: b.Project, Region: b.Region, HealthCheck: name})
	}, func(id *string) (*compute.Operation, error) {
		return b.checks.Insert(ctx, &computepb.InsertRegionHealthCheckRequest{Project: b.Project, Region: b.Region, RequestId: id, HealthCheckResource: &computepb.HealthCheck{
			Name: &name, Description: b.description(), Type: new("TCP"), TcpHealthCheck: &computepb.TCPHealthCheck{Port: new(int32(endpoint.Port))},
			CheckIntervalSec: new(int32(2)), TimeoutSec: new(int32(2)),
		}})
	}); err != nil {
		return err
	}
	if err := ensure(ctx, b.cluster, "regionBackendServices", name, func() (*computepb.BackendService, error) {
		return b.backends.Get(ctx, &computepb.GetRegionBackendServiceRequest{Project: b.Project, Region: b.Region, BackendService: name})
	}, func(id *string) (*compute.Operation, error) {
		return b.backends.Insert(ctx, &computepb.InsertRegionBackendServiceRequest{Project: b.Project, Region: b.Region, RequestId: id, BackendServiceResource: &computepb.BackendService{
			Name: &name, Description: b.description(), LoadBalancingScheme: &scheme, Protocol: new("TCP"),
			HealthChecks: []string{b.link(region, "healthChecks", name)}, Backends: backends,
		}})
	}); err != nil {
		return err
	}
	rule := &computepb.ForwardingRule{
		Name: &name, Description: b.description(), LoadBalancingScheme: &scheme, IPProtocol: new("TCP"),
		Ports: []string{strconv.Itoa(endpoint.Port)}, BackendService: new(b.link(region, "backendServices", name)),
	}
	if b.state.Private {
		rule.Network, rule.Subnetwork, rule.AllowGlobalAccess = &b.network, &b.subnet, new(true)
	}
	return ensure(ctx, b.cluster, "forwardingRules", name, func() (*computepb.ForwardingRule, error) {
		return b.rules.Get(ctx, &computepb.GetForwardingRuleRequest{Project: b.Project, Region: b.Region, ForwardingRule: name})
	}, func(id *string) (*compute.Operation, error) {
		return b.rules.Insert(ctx, &computepb.InsertForwardingRuleRequest{Project: b.Project, Region: b.Region, RequestId: id, ForwardingRuleResource: rule})
	})
}

package providertest

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"orchestrator/providers"
)

func testAbsentCluster(h *harness) {
	ref := h.request(h.owner, "absent").Ref
	h.wantGone(ref)
	h.must(h.destroy(ref), "Destroy of a cluster that never existed")
	h.wantGone(ref)
}

func testReserve(h *harness) {
	request := h.request(h.owner, "reserved", 2, 1)
	first, second, err := twice(func() (providers.Cluster, error) { return fresh(h, (*plugin).Reserve, request) })
	h.must(err, "Reserve from two processes at once")
	checkLayout(h, request, first)
	h.wantLayout("a Reserve beside the first", second, first)
	h.wantLayout("a later Reserve", h.reserve(request), first)
	h.get(request.Ref)
	h.wantListed(request.Stamp)

	h.must(h.destroy(request.Ref), "Destroy of a cluster that is only reserved")
	h.wantGone(request.Ref)
	h.must(h.destroy(request.Ref), "a second Destroy")
}

func checkLayout(h *harness, request providers.Request, cluster providers.Cluster) {
	h.Helper()
	network, err := netip.ParsePrefix(cluster.CIDR)
	if err != nil || cluster.Domain == "" {
		h.Fatalf("a reserved cluster needs a domain and a CIDR, and has %q and %q", cluster.Domain, cluster.CIDR)
	}
	var want, got []string
	for _, group := range request.Groups {
		for index := range group.Count {
			want = append(want, fmt.Sprintf("%s (%s %d, %s)", group.NodeName(index), group.Name, index, group.Arch))
		}
	}
	taken := map[netip.Addr]bool{}
	for _, node := range cluster.Nodes {
		got = append(got, fmt.Sprintf("%s (%s %d, %s)", node.Name, node.Group, node.Index, node.Arch))
		address, _ := netip.ParseAddr(node.Address)
		if !network.Contains(address) || taken[address] {
			h.Errorf("node %s needs an address of its own in %s, and has %q", node.Name, network, node.Address)
		}
		taken[address] = true
	}
	if !slices.Equal(got, want) {
		h.Fatalf("the nodes must be %q, and are %q", want, got)
	}
}

// layout is what prepare steps build on, so nothing may change it.
func layout(cluster providers.Cluster) string {
	text := cluster.Domain + " " + cluster.CIDR
	for _, node := range cluster.Nodes {
		text += " " + node.Name + "=" + node.Address
	}
	return text
}

func (h *harness) wantLayout(after string, got, want providers.Cluster) {
	h.Helper()
	if layout(got) != layout(want) {
		h.Errorf("%s changed the cluster from %q to %q", after, layout(want), layout(got))
	}
}

// testNoNodes is the cluster whose machines an installer makes.
func testNoNodes(h *harness) {
	request := h.request(h.owner, "installer")
	h.capabilities(request)
	h.reserve(request)
	cluster, err := h.create(request)
	h.must(err, "Create")
	if len(cluster.Nodes) > 0 {
		h.Errorf("a request with no groups made %+v", cluster.Nodes)
	}
	h.must(h.destroy(request.Ref), "Destroy")
	h.wantGone(request.Ref)
}

func testExactStamps(h *harness) {
	doomed := h.request(h.owner, "ci-1", 1)
	neighbours := []providers.Request{h.request(h.owner, "ci-10", 1), h.request(h.owner+"0", "ci-1", 1)}
	var before []providers.Cluster
	for i := range neighbours {
		neighbours[i].Stamp.Expires = doomed.Stamp.Expires.Add(time.Duration(i+1) * time.Minute)
		h.reserve(neighbours[i])
		before = append(before, h.get(neighbours[i].Ref))
	}
	h.wantGone(doomed.Ref)
	h.reserve(doomed)
	h.wantListed(doomed.Stamp)
	h.must(h.destroy(doomed.Ref), "Destroy")
	h.wantGone(doomed.Ref)
	for i, neighbour := range neighbours {
		h.wantListed(neighbour.Stamp)
		h.wantLayout("destroying its neighbour", h.get(neighbour.Ref), before[i])
	}
}

// testCancelledCreate is Ctrl-C: one process cancels Create, and is asked at once to destroy.
func testCancelledCreate(h *harness) {
	request := h.request(h.owner, "cancelled", 1)
	h.reserve(request)
	ctx, p, done := h.plugin()
	defer done()
	creating, cancel := context.WithCancel(ctx)
	defer cancel()
	interruptCreate(creating, h, p, request, 0, cancel)
	h.must(p.Destroy(ctx, request.Ref), "Destroy after a cancelled Create")
	done()
	h.wantGone(request.Ref)
}

// testOrphanedCreate is kill -9 and gc: the plugin loses its host, and another one finds what is left.
func testOrphanedCreate(h *harness) {
	request := h.request(h.owner, "orphaned", 1)
	h.reserve(request)
	ctx, p, done := h.plugin()
	defer done()
	interruptCreate(ctx, h, p, request, time.Second, p.Close)
	done()
	h.wantListed(request.Stamp)
	h.must(h.destroy(request.Ref), "Destroy after Create lost its host")
	h.wantGone(request.Ref)
}

// interruptCreate calls interrupt a while after Create's first word. Create may be done by then.
func interruptCreate(ctx context.Context, h *harness, p *plugin, request providers.Request, after time.Duration, interrupt func()) {
	h.Helper()
	var first sync.Once
	var timer *time.Timer
	_, err := p.Create(ctx, request, func(string) { first.Do(func() { timer = time.AfterFunc(after, interrupt) }) })
	if timer == nil {
		h.must(err, "Create")
		h.Fatal("Create reported no progress")
	}
	if timer.Stop() {
		h.must(err, "Create")
	}
}

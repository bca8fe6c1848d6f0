package cloud

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"orchestrator/providers"
)

// A subnet's first addresses belong to the cloud, and its last ones to the cloud and to load balancers.
const (
	firstNodeOffset = 10
	spareAddresses  = 16
)

// Network is the options of a provider block that say where a cluster lies and who may reach it.
type Network struct {
	Region       string   `json:"region"`
	Zones        []string `json:"zones"`
	Endpoint     string   `json:"endpoint"`
	AllowedCIDRs []string `json:"allowed_cidrs"`
	CIDR         string   `json:"cidr"`
	Subnet       string   `json:"subnet"`
	Private      bool     `json:"private"`
	SSHPort      int      `json:"ssh_port"`
	Bastion
}

// NetworkOptions describes Network.
func NetworkOptions() []providers.Option {
	return []providers.Option{
		{Name: "region", Type: "string", Required: true, Description: "the region that holds the clusters"},
		{Name: "zones", Type: "list(string)", Description: "the zones to try, in order; by default all of the region's"},
		{Name: "endpoint", Type: "string", Description: "a URL that takes the place of every API's own"},
		{Name: "allowed_cidrs", Type: "list(string)", Description: "the IPv4 ranges that may reach SSH and the endpoints"},
		{Name: "cidr", Type: "string", Description: "the range of each cluster's own subnet; by default " + defaultCIDR},
		{Name: "subnet", Type: "string", Description: "an existing subnet to use, which is never changed or deleted"},
		{Name: "private", Type: "bool", Description: "reach nodes by their addresses in the existing subnet"},
		{Name: "ssh_port", Type: "number", Description: "the port on which the image serves SSH; by default 22"},
		{Name: "bastion", Type: "string", Description: "USER@HOST[:PORT] of an SSH server that reaches the existing subnet"},
		{Name: "bastion_host_key", Type: "string", Description: "the bastion's public key; by default ~/.ssh/known_hosts decides"},
	}
}

const defaultCIDR = "10.0.0.0/20"

// IsPrivate reports whether nodes are reached by their addresses inside the cluster.
func (n Network) IsPrivate() bool { return n.Private || n.hasBastion() }

func (n Network) hasBastion() bool { return n.Target != "" }

// OwnCIDR returns the range of a subnet that is made for the cluster.
func (n Network) OwnCIDR() string {
	if n.CIDR == "" {
		return defaultCIDR
	}
	return n.CIDR
}

// OwnAddress returns the address of the node at a position, in a subnet that is made for the cluster.
func (n Network) OwnAddress(position int) string {
	prefix, _ := netip.ParsePrefix(n.OwnCIDR()) // Check has parsed it.
	address := prefix.Addr()
	for range firstNodeOffset + position {
		address = address.Next()
	}
	return address.String()
}

// Sources returns the ranges that may reach SSH and the endpoints of a cluster in this subnet.
func (n Network) Sources(subnetCIDR string) []string {
	if len(n.AllowedCIDRs) == 0 && n.IsPrivate() {
		return []string{subnetCIDR}
	}
	return slices.Compact(slices.Sorted(slices.Values(n.AllowedCIDRs)))
}

// CheckAPI checks the options that every call needs.
func (n Network) CheckAPI() error {
	if n.Region == "" || illegalInRegion.MatchString(n.Region) {
		return providers.Invalidf("options.region", "%q is not a region: set the option \"region\" to a name such as \"us-east-1\" or \"us-east1\"", n.Region)
	}
	if n.Endpoint != "" {
		if at, err := url.Parse(n.Endpoint); err != nil || at.Host == "" || (at.Scheme != "http" && at.Scheme != "https") {
			return providers.Invalidf("options.endpoint", "endpoint %q is not a URL: write it as \"https://HOST\"", n.Endpoint)
		}
	}
	return nil
}

func (n Network) check(nodes int) error {
	if err := n.CheckAPI(); err != nil {
		return err
	}
	for _, text := range n.AllowedCIDRs {
		if _, err := parseRange("allowed_cidrs", text); err != nil {
			return err
		}
	}
	if err := n.Bastion.check(); err != nil {
		return err
	}
	switch {
	case n.SSHPort < 0 || n.SSHPort > 65535:
		return providers.Invalidf("options.ssh_port", "ssh_port %d is not a port", n.SSHPort)
	case n.Subnet == "" && n.hasBastion():
		return providers.Invalidf("options.bastion", "a bastion cannot reach a network made for one cluster: set \"subnet\" to one that it reaches")
	case n.Subnet == "" && n.Private:
		return providers.Invalidf("options.private", "nothing can reach a private network made for one cluster: set \"subnet\" to one that this machine reaches")
	case n.Subnet != "" && n.CIDR != "":
		return providers.Invalidf("options.cidr", "an existing subnet has a range of its own: remove \"cidr\" or \"subnet\"")
	case nodes > 0 && len(n.AllowedCIDRs) == 0 && !n.IsPrivate():
		return providers.Invalidf("options.allowed_cidrs", "nothing may reach the nodes: set the option \"allowed_cidrs\" to this machine's public address, such as [\"203.0.113.7/32\"], or set \"bastion\"")
	case n.Subnet != "":
		return nil
	}
	prefix, err := parseRange("cidr", n.OwnCIDR())
	if err != nil {
		return err
	}
	if prefix.Bits() < 16 || 1<<(32-prefix.Bits()) < firstNodeOffset+nodes+spareAddresses {
		return providers.Invalidf("options.cidr", "cidr %s must be no wider than /16, and hold %d addresses for %d nodes", prefix, firstNodeOffset+nodes+spareAddresses, nodes)
	}
	return nil
}

func parseRange(option, text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !prefix.Addr().Is4():
		return prefix, providers.Invalidf("options."+option, "%q in %s is not an IPv4 range: write one address as \"203.0.113.7/32\"", text, option)
	case prefix != prefix.Masked():
		// The clouds would widen it without a word.
		return prefix, providers.Invalidf("options."+option, "%q in %s is not the start of its range: write %q, or \"%s/32\" for one address", text, option, prefix.Masked(), prefix.Addr())
	}
	return prefix, nil
}

// ChooseZones returns the zones to try, in order and at least one, out of those that the region has.
func (n Network) ChooseZones(offered []string) ([]string, error) {
	offered = slices.Sorted(slices.Values(offered))
	for _, zone := range n.Zones {
		if !slices.Contains(offered, zone) {
			return nil, providers.Invalidf("options.zones", "%s has no zone %q, only %s", n.Region, zone, strings.Join(offered, ", "))
		}
	}
	switch {
	case len(n.Zones) > 0:
		return n.Zones, nil
	case len(offered) == 0:
		return nil, providers.Errorf(providers.NoCapacity, "no zone of %s is available", n.Region)
	}
	return offered, nil
}

package cloud

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"

	"orchestrator/providers"
)

const (
	gib           = 1 << 30
	defaultCPUs   = 2
	defaultMemory = 4 * gib
	maxExtraDisks = 8
	maxDiskGiB    = 16 << 10
	// DefaultDiskGiB is the size of a boot disk that the pipeline leaves open.
	DefaultDiskGiB = 20
)

var legalUser = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,31}$`)

// Family is a line of machine types with one ratio of memory to processors.
type Family struct {
	GiBPerCPU int64
	CPUs      []int
	Name      func(cpus int) string
}

// Arch is what a cloud offers for one architecture.
type Arch struct {
	// Name is the cloud's own word for it.
	Name     string
	Image    string
	Families []Family
}

// Platform is what checking a request needs to know of a cloud.
type Platform struct {
	Name  string
	Archs map[string]Arch
	// LayoutLimit is the room that the cloud has for an encoded Layout.
	LayoutLimit int
	// CheckImage refuses text that cannot name an image.
	CheckImage func(image string) error
}

// Shape is the kind of machine that a group's nodes get.
type Shape struct {
	providers.NodeGroup
	MachineOptions
	// DiskGiB is 0 if the pipeline leaves it open.
	DiskGiB       int64
	ExtraDisksGiB []int64
}

// MachineOptions may be set on a provider, a cluster or a group; the innermost wins.
type MachineOptions struct {
	MachineType string   `json:"machine_type"`
	Spot        bool     `json:"spot"`
	DiskType    string   `json:"disk_type"`
	ExtraDisks  []string `json:"extra_disks"`
	SSHUser     string   `json:"ssh_user"`
	// Each cloud describes only its own one of these.
	InstanceProfile string `json:"instance_profile"`
	ServiceAccount  string `json:"service_account"`
}

// Description returns a cloud's schema, given the options that only it has.
func Description(provider []providers.Option, identity providers.Option) providers.Description {
	machine := []providers.Option{
		{Name: "machine_type", Type: "string", Description: "the cloud's name for the machine; by default the smallest with enough cpus and memory"},
		{Name: "spot", Type: "bool", Description: "use machines that cost less, and that the cloud may take back"},
		{Name: "disk_type", Type: "string", Description: "the cloud's name for the kind of disk"},
		{Name: "extra_disks", Type: "list(string)", Description: "the sizes of empty disks to attach, such as \"100GiB\""},
		{Name: "ssh_user", Type: "string", Description: "the user that runs steps; by default \"" + cloudInitUser + "\", or \"" + ignitionUser + "\" with Ignition"},
		identity,
	}
	return providers.Description{
		Provider: slices.Concat(provider, NetworkOptions(), machine), Cluster: machine, Nodes: machine,
		Capabilities: Capabilities(),
	}
}

// Capabilities returns what every cluster on a cloud can do.
func Capabilities() []string {
	return []string{providers.CapabilityConsole, providers.CapabilityLoadBalancer, providers.CapabilityReboot, providers.CapabilityRoundRobinDNS}
}

// Check checks a request without contacting anything, and returns the shape of each group by name.
func (p Platform) Check(request providers.Request, network Network) (map[string]Shape, error) {
	if err := p.checkArch("arch", request.Arch); err != nil {
		return nil, err
	}
	shapes, nodes := map[string]Shape{}, 0
	for _, group := range request.Groups {
		shape, err := p.shape(request, group)
		if err != nil {
			return nil, err
		}
		shapes[group.Name] = shape
		nodes += group.Count
	}
	if err := network.check(nodes); err != nil {
		return nil, err
	}
	// The widest range that an existing subnet can turn out to have is written in 18 characters.
	if size := len(NewLayout(request, network, "255.255.255.255/32").Encode()) + 16; size > p.LayoutLimit {
		return nil, providers.Invalidf("", "the cluster's groups, endpoints and names take %d characters to record, and %s has room for %d: use fewer, or shorter names", size, p.Name, p.LayoutLimit)
	}
	return shapes, nil
}

func (p Platform) checkArch(attribute, arch string) error {
	if _, ok := p.Archs[arch]; !ok {
		return providers.Invalidf(attribute, "%s has no %s machines, only x86_64 and aarch64: use the provider \"libvirt\" for %s", p.Name, arch, arch)
	}
	return nil
}

func (p Platform) shape(request providers.Request, group providers.NodeGroup) (Shape, error) {
	at := "nodes." + group.Name + "."
	group.Arch = cmp.Or(group.Arch, request.Arch)
	if err := p.checkArch(at+"arch", group.Arch); err != nil {
		return Shape{}, err
	}
	if group.ImageFile != "" {
		return Shape{}, providers.Invalidf(at+"image_file", "%s cannot boot a file from this machine: import it as an image, and name that in \"image\"", p.Name)
	}
	group.Image = cmp.Or(group.Image, p.Archs[group.Arch].Image)
	if err := p.CheckImage(group.Image); err != nil {
		return Shape{}, providers.Invalidf(at+"image", "%w", err)
	}
	shape := Shape{NodeGroup: group, DiskGiB: wholeGiB(group.DiskBytes)}
	if shape.DiskGiB > maxDiskGiB {
		return Shape{}, providers.Invalidf(at+"disk", "a disk holds at most 16TiB")
	}
	for _, layer := range []struct {
		at      string
		options providers.Options
	}{{"options.", request.Options}, {"cluster.options.", request.ClusterOptions}, {at + "options.", group.Options}} {
		if err := shape.apply(layer.at, layer.options); err != nil {
			return Shape{}, err
		}
	}
	if shape.MachineType != "" {
		return shape, nil
	}
	var err error
	shape.MachineType, err = p.pick(at, group)
	return shape, err
}

func (s *Shape) apply(at string, options providers.Options) error {
	if err := providers.Decode(options, &s.MachineOptions); err != nil {
		return err
	}
	if s.SSHUser != "" && !legalUser.MatchString(s.SSHUser) {
		return providers.Invalidf(at+"ssh_user", "%q is not a user's name: use lower-case letters, digits, _ and -", s.SSHUser)
	}
	if len(s.ExtraDisks) > maxExtraDisks {
		return providers.Invalidf(at+"extra_disks", "a node takes at most %d extra disks", maxExtraDisks)
	}
	s.ExtraDisksGiB = nil
	for _, text := range s.ExtraDisks {
		size, err := humanize.ParseBytes(text)
		if err != nil || size < gib || size > maxDiskGiB*gib {
			return providers.Invalidf(at+"extra_disks", "%q is not a disk's size: write one from \"1GiB\" to \"16TiB\"", text)
		}
		s.ExtraDisksGiB = append(s.ExtraDisksGiB, wholeGiB(int64(size)))
	}
	return nil
}

// pick returns the cheapest type that is large enough. On both clouds a processor costs about as much as 8 GiB.
func (p Platform) pick(at string, group providers.NodeGroup) (string, error) {
	cpus, memory := cmp.Or(group.CPUs, defaultCPUs), wholeGiB(cmp.Or(group.MemoryBytes, defaultMemory))
	best, bestCost, attribute := "", int64(0), "cpus"
	for _, family := range p.Archs[group.Arch].Families {
		for _, size := range family.CPUs {
			if size < cpus {
				continue
			}
			attribute = "memory"
			has := int64(size) * family.GiBPerCPU
			if cost := 8*int64(size) + has; has >= memory && (best == "" || cost < bestCost) {
				best, bestCost = family.Name(size), cost
			}
		}
	}
	if best == "" {
		return "", providers.Invalidf(at+attribute, "no usual %s machine of %s has %d cpus and %dGiB: name one in the option \"machine_type\"", group.Arch, p.Name, cpus, memory)
	}
	return best, nil
}

func wholeGiB(bytes int64) int64 { return bytes/gib + min(bytes%gib, 1) }

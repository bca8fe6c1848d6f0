package gcp

import (
	"cmp"
	"path"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"orchestrator/internal/cloud"
	"orchestrator/providers"
)

const (
	metadataValueLimit = 256 << 10
	smallestDiskGiB    = 10
	// Compute Engine takes an end that is from 30 seconds to 120 days away.
	soonestEnd = 5 * time.Minute
	latestEnd  = 119 * 24 * time.Hour
)

func zoneOf(resource interface{ GetZone() string }) string { return path.Base(resource.GetZone()) }

func isSpot(instance *computepb.Instance) bool {
	return instance.GetScheduling().GetProvisioningModel() == "SPOT"
}

// instance describes a node's machine. Its disks are encrypted, as all of Compute Engine's are.
func (b *builder) instance(zone string, node providers.Node) (*computepb.Instance, error) {
	shape := b.shapes[node.Group]
	boot, err := cloud.NewBoot(shape, b.request.SSHPublicKey, cloud.Extras{GoogleAgent: true})
	if err != nil {
		return nil, err
	}
	if len(boot.UserData) > metadataValueLimit {
		return nil, providers.Invalidf("nodes."+shape.Name+".user_data",
			"the user data of %s comes to %d bytes with the SSH keys, and Compute Engine takes %d: fetch the rest from a URL, or copy it in a step", shape.Name, len(boot.UserData), metadataValueLimit)
	}
	card := &computepb.NetworkInterface{Subnetwork: &b.subnet, NetworkIP: new(b.state.Machines[node.Name].Address)}
	if !b.state.Private {
		card.AccessConfigs = []*computepb.AccessConfig{{Type: new("ONE_TO_ONE_NAT")}}
	}
	instance := &computepb.Instance{
		Name: new(b.name("node", node.Name)), Description: b.description(nodeKey + "=" + node.Name), Labels: b.stamp.Tags(),
		MachineType:       new(b.link("zones/"+zone, "machineTypes", shape.MachineType)),
		Tags:              &computepb.Tags{Items: []string{b.name()}},
		NetworkInterfaces: []*computepb.NetworkInterface{card},
		Scheduling:        scheduling(shape, b.stamp.Expires),
		Metadata: &computepb.Metadata{Items: []*computepb.Items{
			{Key: new("user-data"), Value: new(string(boot.UserData))},
			{Key: new(userKey), Value: &boot.User},
			{Key: new(hostKeyKey), Value: &boot.HostKey},
			{Key: new("block-project-ssh-keys"), Value: new("TRUE")},
		}},
	}
	// With none named here, the API gives a machine no service account.
	if shape.ServiceAccount != "" {
		instance.ServiceAccounts = []*computepb.ServiceAccount{{Email: &shape.ServiceAccount, Scopes: []string{scope}}}
	}
	bootGiB := shape.DiskGiB
	// Another image may be larger than this, and so keeps its own size.
	if strings.HasPrefix(shape.Image, ubuntu) {
		bootGiB = cmp.Or(bootGiB, cloud.DefaultDiskGiB)
	}
	for i, gib := range append([]int64{bootGiB}, shape.ExtraDisksGiB...) {
		disk := &computepb.AttachedDiskInitializeParams{Labels: b.stamp.Tags(), Description: b.description()}
		if gib > 0 {
			disk.DiskSizeGb = new(max(gib, smallestDiskGiB))
		}
		if kind := diskType(shape); kind != "" {
			disk.DiskType = new(b.link("zones/"+zone, "diskTypes", kind))
		}
		if i == 0 {
			disk.SourceImage = &shape.Image
		} else {
			// A disk's name is by default its machine's, which the boot disk has.
			disk.DiskName = new(b.name("disk", node.Name, strconv.Itoa(i)))
		}
		instance.Disks = append(instance.Disks, &computepb.AttachedDisk{Boot: new(i == 0), AutoDelete: new(true), InitializeParams: disk})
	}
	return instance, nil
}

// scheduling has the cloud delete the machine at a fixed time. A longest run would start over with each restart.
func scheduling(shape cloud.Shape, expires time.Time) *computepb.Scheduling {
	plan := &computepb.Scheduling{}
	if left := time.Until(expires); left < latestEnd {
		if left < soonestEnd {
			expires = time.Now().Add(soonestEnd)
		}
		plan.TerminationTime, plan.InstanceTerminationAction = new(expires.UTC().Format(time.RFC3339)), new("DELETE")
	}
	if shape.Spot {
		plan.ProvisioningModel, plan.InstanceTerminationAction = new("SPOT"), new("DELETE")
		plan.AutomaticRestart, plan.OnHostMaintenance = new(false), new("TERMINATE")
	}
	return plan
}

package cloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"orchestrator/providers"
)

var testPlatform = Platform{
	Name: "Cloud", LayoutLimit: 400,
	Archs: map[string]Arch{"x86_64": {Image: "linux", Families: []Family{
		{GiBPerCPU: 2, CPUs: []int{2, 4, 8}, Name: func(cpus int) string { return fmt.Sprint("c", cpus) }},
		{GiBPerCPU: 8, CPUs: []int{2, 4}, Name: func(cpus int) string { return fmt.Sprint("r", cpus) }},
	}}},
	CheckImage: func(image string) error {
		if image != "linux" {
			return errors.New("no such image")
		}
		return nil
	},
}

func optionsOf(t *testing.T, text string) (options providers.Options) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+text+"}"), &options); err != nil {
		t.Fatal(err)
	}
	return options
}

// check takes options that replace those of a provider block that is right.
func check(t *testing.T, options string, group providers.NodeGroup) (Shape, error) {
	t.Helper()
	group.Name, group.Count = "g", 3
	request := providers.Request{Arch: "x86_64", Groups: []providers.NodeGroup{group}}
	request.Options = optionsOf(t, strings.TrimSuffix(`"region": "r1", "allowed_cidrs": ["203.0.113.7/32"],`+options, ","))
	var network Network
	if err := providers.Decode(request.Options, &network); err != nil {
		return Shape{}, err
	}
	shapes, err := testPlatform.Check(request, network)
	return shapes["g"], err
}

func TestCheapestTypeThatFitsIsPicked(t *testing.T) {
	for want, group := range map[string]providers.NodeGroup{
		"c2": {CPUs: 1, MemoryBytes: 1}, "c4": {CPUs: 3}, "r2": {MemoryBytes: 4*gib + 1}, "r4": {CPUs: 4, MemoryBytes: 16 * gib}, "c8": {CPUs: 5},
	} {
		if shape, err := check(t, "", group); err != nil || shape.MachineType != want {
			t.Errorf("%+v gets %q, want %s: %v", group, shape.MachineType, want, err)
		}
	}
}

func TestInnermostOptionWins(t *testing.T) {
	shape, err := check(t, `"spot": true, "machine_type": "huge", "extra_disks": ["1GiB", "2GiB"]`,
		providers.NodeGroup{CPUs: 999, Options: optionsOf(t, `"spot": false, "extra_disks": ["10GB"]`)})
	if err != nil || shape.Spot || shape.MachineType != "huge" || fmt.Sprint(shape.ExtraDisksGiB) != "[10]" {
		t.Errorf("got %+v: %v", shape, err)
	}
}

func TestBadRequestNamesItsAttributeAndTheFix(t *testing.T) {
	for _, test := range []struct {
		options          string
		group            providers.NodeGroup
		attribute, words string
	}{
		{group: providers.NodeGroup{Arch: "s390x"}, attribute: "nodes.g.arch", words: "libvirt"},
		{group: providers.NodeGroup{CPUs: 9}, attribute: "nodes.g.cpus", words: "machine_type"},
		{group: providers.NodeGroup{MemoryBytes: 33 * gib}, attribute: "nodes.g.memory", words: "machine_type"},
		{group: providers.NodeGroup{DiskBytes: 1 << 62}, attribute: "nodes.g.disk", words: "16TiB"},
		{group: providers.NodeGroup{Image: "x"}, attribute: "nodes.g.image", words: "no such image"},
		{group: providers.NodeGroup{ImageFile: "/x"}, attribute: "nodes.g.image_file", words: "import it"},
		{options: `"region": "US East"`, attribute: "options.region", words: "us-east-1"},
		{options: `"endpoint": "localhost:5000"`, attribute: "options.endpoint", words: "https://HOST"},
		{options: `"allowed_cidrs": []`, attribute: "options.allowed_cidrs", words: "public address"},
		{options: `"allowed_cidrs": ["203.0.113.7"]`, attribute: "options.allowed_cidrs", words: "/32"},
		{options: `"allowed_cidrs": ["::/0"]`, attribute: "options.allowed_cidrs", words: "IPv4"},
		{options: `"allowed_cidrs": ["203.0.113.7/8"]`, attribute: "options.allowed_cidrs", words: "203.0.113.7/32"},
		{options: `"cidr": "10.0.0.0/28"`, attribute: "options.cidr", words: "29 addresses"},
		{options: `"cidr": "10.0.0.0/24", "subnet": "s"`, attribute: "options.cidr", words: "remove"},
		{options: `"private": true`, attribute: "options.private", words: "subnet"},
		{options: `"bastion": "me@host"`, attribute: "options.bastion", words: "subnet"},
		{options: `"bastion": "host", "subnet": "s"`, attribute: "options.bastion", words: "USER@HOST"},
		{options: `"bastion": "me:word@host", "subnet": "s"`, attribute: "options.bastion", words: "no password"},
		{options: `"bastion_host_key": "x"`, attribute: "options.bastion_host_key", words: "ssh-ed25519"},
		{options: `"ssh_port": 65536`, attribute: "options.ssh_port", words: "not a port"},
		{options: `"ssh_port": 1.5`, attribute: "options.ssh_port", words: "cannot be"},
		{options: `"ssh_user": "a b"`, attribute: "options.ssh_user", words: "lower-case"},
		{options: `"extra_disks": ["10"]`, attribute: "options.extra_disks", words: "1GiB"},
	} {
		_, err := check(t, test.options, test.group)
		got, _ := errors.AsType[*providers.Error](err)
		if got == nil || got.Class != providers.Invalid || got.Attribute != test.attribute || !strings.Contains(err.Error(), test.words) {
			t.Errorf("%+v: got %#v: %v", test, got, err)
		}
	}
}

func TestLayoutThatTheCloudCannotHoldIsRefused(t *testing.T) {
	request := providers.Request{Arch: "x86_64"}
	for i := range 20 {
		request.Names = append(request.Names, providers.DNSName{Name: Digest(fmt.Sprint(i))})
	}
	if _, err := testPlatform.Check(request, Network{Region: "r1"}); !strings.Contains(fmt.Sprint(err), "has room for 400") {
		t.Error(err)
	}
}

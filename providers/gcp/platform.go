package gcp

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"orchestrator/internal/cloud"
	"orchestrator/providers"
)

// Debian's images for Compute Engine have no cloud-init.
const ubuntu = "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-"

// A description holds 2048 characters, of which the stamp takes up to 250.
const layoutLimit = 1790

var (
	legalProject = regexp.MustCompile(`^([a-z0-9.-]+:)?[a-z0-9][a-z0-9-]*$`)
	legalName    = regexp.MustCompile(`^([a-z]([-a-z0-9]{0,61}[a-z0-9])?)?$`)
	legalImage   = regexp.MustCompile(`^(projects/[^/]+/)?global/images/(family/)?[a-z][-a-z0-9]*$`)
)

var platform = cloud.Platform{
	Name: "Compute Engine",
	Archs: map[string]cloud.Arch{
		"x86_64": {Image: ubuntu + "amd64", Families: []cloud.Family{
			family("e2-standard", 4, 2, 4, 8, 16, 32), family("e2-highmem", 8, 2, 4, 8, 16),
			family("n2-standard", 4, 48, 64, 80), family("n2-highmem", 8, 32, 48, 64, 80),
		}},
		"aarch64": {Image: ubuntu + "arm64", Families: []cloud.Family{
			family("c4a-standard", 4, 1, 2, 4, 8, 16, 32, 48, 64, 72), family("c4a-highmem", 8, 1, 2, 4, 8, 16, 32, 48, 64, 72),
		}},
	},
	LayoutLimit: layoutLimit,
	CheckImage: func(image string) error {
		if !legalImage.MatchString(image) {
			return fmt.Errorf("%q is not a Compute Engine image: write \"projects/PROJECT/global/images/NAME\" or \"projects/PROJECT/global/images/family/FAMILY\"", image)
		}
		return nil
	},
}

func family(name string, gibPerCPU int64, cpus ...int) cloud.Family {
	return cloud.Family{GiBPerCPU: gibPerCPU, CPUs: cpus, Name: func(cpus int) string { return name + "-" + strconv.Itoa(cpus) }}
}

// diskType returns a kind that the machine takes. The older series would default to spinning disks, and the newer ones take only Hyperdisk.
func diskType(shape cloud.Shape) string {
	series, _, _ := strings.Cut(shape.MachineType, "-")
	switch {
	case shape.DiskType != "":
		return shape.DiskType
	case slices.Contains([]string{"e2", "n1", "n2", "n2d", "t2a", "t2d", "c2", "c2d", "c3", "c3d", "custom"}, series):
		return "pd-balanced"
	}
	return ""
}

// options are those of the provider block.
type options struct {
	cloud.Network
	Project string `json:"project"`
}

func (o options) checkProject() error {
	if !legalProject.MatchString(o.Project) {
		return providers.Invalidf("options.project", "%q is not a project's id: set the option \"project\" to one such as \"my-ci-123\"", o.Project)
	}
	return nil
}

func check(request providers.Request) (map[string]cloud.Shape, error) {
	var settings options
	if err := providers.Decode(request.Options, &settings); err != nil {
		return nil, err
	}
	shapes, err := platform.Check(request, settings.Network)
	if err != nil {
		return nil, err
	}
	if !legalName.MatchString(settings.Subnet) {
		return nil, providers.Invalidf("options.subnet", "%q is not a subnet's name: write only the name of one in the project and region", settings.Subnet)
	}
	return shapes, settings.checkProject()
}

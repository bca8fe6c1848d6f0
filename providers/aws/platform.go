package aws

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"orchestrator/internal/cloud"
	"orchestrator/providers"
)

// ubuntu is Canonical's account and the start of its images' names.
const ubuntu = "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-"

var (
	legalImage  = regexp.MustCompile(`^(ami-[0-9a-f]+|(\d{12}|self|amazon)/.+)$`)
	legalSubnet = regexp.MustCompile(`^(subnet-[0-9a-f]+)?$`)
)

var platform = cloud.Platform{
	Name: "EC2",
	Archs: map[string]cloud.Arch{
		"x86_64":  {Name: "x86_64", Image: ubuntu + "amd64-server-*", Families: []cloud.Family{family("c6i", 2), family("m6i", 4), family("r6i", 8)}},
		"aarch64": {Name: "arm64", Image: ubuntu + "arm64-server-*", Families: []cloud.Family{family("c6g", 2), family("m6g", 4), family("r6g", 8)}},
	},
	LayoutLimit: layoutTags * tagValueLimit,
	CheckImage: func(image string) error {
		// A name with no owner could be answered by anyone's public image.
		if !legalImage.MatchString(image) {
			return fmt.Errorf("%q is not an EC2 image: write \"ami-ID\", or \"ACCOUNT/NAME\" for the newest of an account's images that match", image)
		}
		return nil
	},
}

func family(name string, gibPerCPU int64) cloud.Family {
	return cloud.Family{GiBPerCPU: gibPerCPU, CPUs: []int{2, 4, 8, 16, 32, 48, 64}, Name: func(cpus int) string {
		switch cpus {
		case 2:
			return name + ".large"
		case 4:
			return name + ".xlarge"
		}
		return name + "." + strconv.Itoa(cpus/4) + "xlarge"
	}}
}

func check(request providers.Request) (map[string]cloud.Shape, error) {
	var network cloud.Network
	if err := providers.Decode(request.Options, &network); err != nil {
		return nil, err
	}
	shapes, err := platform.Check(request, network)
	if err == nil && !legalSubnet.MatchString(network.Subnet) {
		err = providers.Invalidf("options.subnet", "%q is not a subnet's id, such as \"subnet-0a1b2c3d\"", network.Subnet)
	}
	return shapes, err
}

// image returns the newest image that a group names.
func (c *cluster) image(ctx context.Context, shape cloud.Shape) (types.Image, error) {
	input := &ec2.DescribeImagesInput{ImageIds: []string{shape.Image}}
	if owner, name, ok := strings.Cut(shape.Image, "/"); ok {
		input = &ec2.DescribeImagesInput{Owners: []string{owner}, Filters: []types.Filter{filter("name", name), filter("state", "available")}}
	}
	images, err := pages(ctx, ec2.NewDescribeImagesPaginator(c.ec2, input), func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	if err != nil && !strings.HasPrefix(code(err), "InvalidAMIID.") {
		return types.Image{}, err
	}
	arch := platform.Archs[shape.Arch].Name
	images = slices.DeleteFunc(images, func(image types.Image) bool { return string(image.Architecture) != arch })
	if len(images) == 0 {
		return types.Image{}, providers.Invalidf("nodes."+shape.Name+".image", "%s has no %s image %q: name one in \"image\"", c.network.Region, shape.Arch, shape.Image)
	}
	return slices.MaxFunc(images, func(a, b types.Image) int {
		return strings.Compare(sdk.ToString(a.CreationDate), sdk.ToString(b.CreationDate))
	}), nil
}

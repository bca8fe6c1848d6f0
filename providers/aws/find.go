package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// pageSize is the largest that every listing accepts. Without one, EC2 may time out on a large account.
const pageSize int32 = 100

func (c *cluster) vpcs(ctx context.Context) ([]types.Vpc, error) {
	return pages(ctx, ec2.NewDescribeVpcsPaginator(c.ec2, &ec2.DescribeVpcsInput{Filters: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeVpcsOutput) []types.Vpc { return page.Vpcs })
}

func (c *cluster) gateways(ctx context.Context) ([]types.InternetGateway, error) {
	return pages(ctx, ec2.NewDescribeInternetGatewaysPaginator(c.ec2, &ec2.DescribeInternetGatewaysInput{Filters: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return page.InternetGateways })
}

func (c *cluster) routeTables(ctx context.Context, filters []types.Filter) ([]types.RouteTable, error) {
	return pages(ctx, ec2.NewDescribeRouteTablesPaginator(c.ec2, &ec2.DescribeRouteTablesInput{Filters: filters, MaxResults: new(pageSize)}),
		func(page *ec2.DescribeRouteTablesOutput) []types.RouteTable { return page.RouteTables })
}

func (c *cluster) subnets(ctx context.Context) ([]types.Subnet, error) {
	return pages(ctx, ec2.NewDescribeSubnetsPaginator(c.ec2, &ec2.DescribeSubnetsInput{Filters: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
}

func (c *cluster) groups(ctx context.Context) ([]types.SecurityGroup, error) {
	return pages(ctx, ec2.NewDescribeSecurityGroupsPaginator(c.ec2, &ec2.DescribeSecurityGroupsInput{Filters: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
}

func (c *cluster) interfaces(ctx context.Context) ([]types.NetworkInterface, error) {
	return pages(ctx, ec2.NewDescribeNetworkInterfacesPaginator(c.ec2, &ec2.DescribeNetworkInterfacesInput{Filters: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface {
			return page.NetworkInterfaces
		})
}

// instances includes terminated ones, which stay listed for about an hour.
func (c *cluster) instances(ctx context.Context) ([]types.Instance, error) {
	return pages(ctx, ec2.NewDescribeInstancesPaginator(c.ec2, &ec2.DescribeInstancesInput{Filters: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeInstancesOutput) (instances []types.Instance) {
			for _, reservation := range page.Reservations {
				instances = append(instances, reservation.Instances...)
			}
			return instances
		})
}

func (c *cluster) volumes(ctx context.Context) ([]types.Volume, error) {
	return pages(ctx, ec2.NewDescribeVolumesPaginator(c.ec2, &ec2.DescribeVolumesInput{Filters: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeVolumesOutput) []types.Volume { return page.Volumes })
}

func (c *cluster) natGateways(ctx context.Context) ([]types.NatGateway, error) {
	return pages(ctx, ec2.NewDescribeNatGatewaysPaginator(c.ec2, &ec2.DescribeNatGatewaysInput{Filter: c.stamped(), MaxResults: new(pageSize)}),
		func(page *ec2.DescribeNatGatewaysOutput) []types.NatGateway { return page.NatGateways })
}

func (c *cluster) addresses(ctx context.Context) ([]types.Address, error) {
	out, err := c.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: c.stamped()})
	if err != nil {
		return nil, err
	}
	return out.Addresses, nil
}

func stateOf(instance types.Instance) types.InstanceStateName {
	if instance.State == nil {
		return ""
	}
	return instance.State.Name
}

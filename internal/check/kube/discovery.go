package kube

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"
)

// asCatalogue asks for all resources in one answer, which a hung aggregated API cannot hold up.
const asCatalogue = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList," + asJSON

// resource is one kind of object in one version.
type resource struct {
	group, version string
	plural, kind   string
	aliases        []string
	namespaced     bool
	verbs          []string
}

func (r resource) String() string { return strings.TrimSuffix(r.plural+"."+r.group, ".") }

func (r resource) path(namespace string) string {
	if r.namespaced && namespace != "" {
		return path.Join(apiPath(r.group, r.version), "namespaces", namespace, r.plural)
	}
	return path.Join(apiPath(r.group, r.version), r.plural)
}

func apiPath(group, version string) string {
	if group == "" {
		return "/api/" + version
	}
	return "/apis/" + group + "/" + version
}

// catalogue is the answer to /api or /apis. Servers before 1.27 fill Groups in place of Items.
type catalogue struct {
	Items []struct {
		Metadata struct{ Name string }
		Versions []struct {
			Version   string
			Resources []struct {
				Resource, SingularResource, Scope string
				ResponseKind                      struct{ Kind string }
				ShortNames, Verbs                 []string
			}
		}
	}
	Versions []string
	Groups   []struct {
		Name     string
		Versions []struct{ Version string }
	}
}

// discover returns the resources under /api or /apis, the preferred version of each first.
func (c *client) discover(ctx context.Context, root string) ([]resource, error) {
	answer, err := get[catalogue](ctx, c, root, nil, asCatalogue)
	if err != nil {
		return nil, err
	}
	var resources []resource
	for _, group := range answer.Items {
		for _, version := range group.Versions {
			for _, r := range version.Resources {
				resources = append(resources, resource{
					group: group.Metadata.Name, version: version.Version, plural: r.Resource, kind: r.ResponseKind.Kind,
					aliases: append(r.ShortNames, r.SingularResource), namespaced: r.Scope == "Namespaced", verbs: r.Verbs,
				})
			}
		}
	}

	var apis []resource
	for _, version := range answer.Versions {
		apis = append(apis, resource{version: version})
	}
	for _, group := range answer.Groups {
		for _, version := range group.Versions {
			apis = append(apis, resource{group: group.Name, version: version.Version})
		}
	}
	if deadline, ok := ctx.Deadline(); ok {
		// One group that hangs must leave time for the others to be used.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	found := iter.Mapper[resource, []resource]{MaxGoroutines: len(apis)}.Map(apis, func(api *resource) []resource {
		resources, _ := c.resourcesOf(ctx, api.group, api.version)
		return resources
	})
	return append(resources, slices.Concat(found...)...), nil
}

// resourcesOf asks the server behind one API what it serves.
func (c *client) resourcesOf(ctx context.Context, group, version string) ([]resource, error) {
	answer, err := get[struct {
		Resources []struct {
			Name, SingularName, Kind string
			Namespaced               bool
			ShortNames, Verbs        []string
		}
	}](ctx, c, apiPath(group, version), nil, asJSON)
	var resources []resource
	for _, r := range answer.Resources {
		if !strings.Contains(r.Name, "/") {
			resources = append(resources, resource{
				group: group, version: version, plural: r.Name, kind: r.Kind,
				aliases: append(r.ShortNames, r.SingularName), namespaced: r.Namespaced, verbs: r.Verbs,
			})
		}
	}
	return resources, err
}

func (r resource) apiVersion() string { return path.Join(r.group, r.version) }

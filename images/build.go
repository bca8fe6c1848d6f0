package images

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var recipes = map[string]func(Cache, context.Context, Architecture, func(string)) (Image, error){
	SmallName:  Cache.Small,
	DebianName: Cache.Debian,
}

// Names returns the names of the images that can be built, sorted.
func Names() []string { return slices.Sorted(maps.Keys(recipes)) }

// Build returns the image with a name, and builds it if the cache lacks it.
func (c Cache) Build(ctx context.Context, name string, arch Architecture, progress func(message string)) (Image, error) {
	build, ok := recipes[name]
	if !ok {
		return Image{}, fmt.Errorf("unknown image %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return build(c, ctx, arch, progress)
}

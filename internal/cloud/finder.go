package cloud

import (
	"slices"
	"sync"
)

// Finder gathers the resources of several listings. The zero value is ready.
type Finder struct {
	listings []func() ([]Resource, error)
}

// Add adds a listing.
func (f *Finder) Add(listing func() ([]Resource, error)) { f.listings = append(f.listings, listing) }

// Run makes all the listings at once. One that fails does not hide what the others found.
func (f *Finder) Run() ([]Resource, error) {
	var mutex sync.Mutex
	var found [][]Resource
	err := Each(f.listings, func(listing func() ([]Resource, error)) error {
		resources, err := listing()
		mutex.Lock()
		defer mutex.Unlock()
		found = append(found, resources)
		return err
	})
	return slices.Concat(found...), err
}

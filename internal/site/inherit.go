package site

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"orchestrator/internal/tree"
)

// Inherit takes over the values of needed jobs, and the secrets that they knew, from their private
// folders. A later job's value wins over an earlier one's, and this job's own wins over both.
func (s *Site) Inherit(privates []string) error {
	inherited := map[string]string{}
	for _, private := range privates {
		values, valuesErr := load[map[string]concealed](filepath.Join(private, valuesName))
		secrets, secretsErr := load[[]concealed](filepath.Join(private, secretsName))
		if err := errors.Join(valuesErr, secretsErr); err != nil {
			return fmt.Errorf("take over the values of a needed job: %w", err)
		}
		s.masks.found(convert[string](secrets)...)
		for key, value := range values {
			inherited[key] = string(value)
		}
	}
	maps.Copy(inherited, s.Values())
	return s.AddValues(inherited)
}

// Retire empties the private folder of a job that holds nothing any more, but for what its dependants inherit.
func Retire(private string) error {
	entries, _ := os.ReadDir(private) // a job that ran nothing has no folder
	var err error
	for _, entry := range entries {
		if name := entry.Name(); !Inherited(name) {
			err = errors.Join(err, tree.Remove(filepath.Join(private, name)))
		}
	}
	_ = syscall.Rmdir(private) // most jobs leave nothing to inherit
	return err
}

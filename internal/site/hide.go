package site

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orchestrator/internal/remote"
	"orchestrator/internal/secret"
)

// hide writes a masked copy of a file to a path if the file holds a secret, and reports whether it does.
func (s *Site) hide(file *os.File, to string, mode fs.FileMode) (bool, error) {
	whole := func() io.Reader { return io.NewSectionReader(file, 0, 1<<62) }
	if holds, err := s.masks.Holds(whole()); !holds || err != nil {
		return false, err
	}
	err := remote.Replace(to, mode, func(to io.Writer) error { return s.masks.CopyFile(to, whole()) })
	if err != nil || !strings.HasPrefix(filepath.Base(to), "junit") || filepath.Ext(to) != ".xml" {
		return true, err
	}
	masked, err := os.Open(to)
	if err != nil {
		return true, err
	}
	defer masked.Close()
	if !secret.WellFormed(masked) && secret.WellFormed(whole()) {
		err = remote.Replace(to, mode, func(to io.Writer) error { return s.masks.CopyXML(to, whole()) })
	}
	return true, err
}

// MaskFile hides the job's secrets in a published file, or removes it.
func (s *Site) MaskFile(path string) error { return s.hideBelow(path) }

// hideLate masks once more what was published before the newest secret was known.
func (s *Site) hideLate() (problems error) {
	s.hiding.Lock()
	defer s.hiding.Unlock()
	for _, folder := range s.masks.outdated() {
		problems = errors.Join(problems, s.hideBelow(filepath.Join(s.config.Out, "artifacts", folder)))
	}
	return problems
}

// hideBelow removes a file that it cannot mask.
func (s *Site) hideBelow(dir string) (problems error) {
	const ownDepth = 2 // artifacts/STEP/artifacts, below which steps choose the names
	var telling []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if below, _ := filepath.Rel(s.config.Out, path); strings.Count(below, "/") > ownDepth && s.masks.Mask(entry.Name()) != entry.Name() {
			telling = append(telling, path)
		}
		if file, info, err := openPlain(path, noFollow); err == nil {
			defer file.Close()
			if _, err := s.hide(file, path, info.Mode().Perm()); err != nil {
				problems = errors.Join(problems, fmt.Errorf("mask %s: %w", path, err), os.Remove(path))
			}
		}
		return nil
	})
	for _, path := range slices.Backward(telling) {
		_ = os.Rename(path, filepath.Join(filepath.Dir(path), s.masks.Mask(filepath.Base(path))))
	}
	return problems
}

package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"orchestrator/pipelines"
)

// ReadSaved reads what the checks need from a YAML or JSON file, or from all those below a folder.
func ReadSaved(ctx context.Context, root string, checks []pipelines.Check) (*Saved, error) {
	saved := &Saved{kinds: map[savedKind]map[string]object{}}
	for _, c := range checks {
		if c.Kubernetes != nil {
			saved.wanted = append(saved.wanted, parseResourceName(c.Kubernetes.Resource))
		}
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return saved, saved.readFile(root)
	}
	// The separator makes the walk follow a root that is a link.
	err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !isObjectFile(path, entry) {
			return cmp.Or(err, ctx.Err())
		}
		return cmp.Or(saved.readFile(path), ctx.Err())
	})
	return saved, err
}

func isObjectFile(path string, entry fs.DirEntry) bool {
	// macOS puts a "._" file of its own beside each file in an archive.
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) || strings.HasPrefix(entry.Name(), "._") {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (s *Saved) readFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// PowerShell saves a program's output as UTF-16.
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	// The decoder would miss every document after the first if lines ended in a bare CR.
	if !bytes.Contains(content, []byte("\n")) {
		content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	}
	named, wanted := s.kindsIn(content)
	if named && !wanted {
		s.found = true
		return nil
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(content), 4096)
	for {
		var next document
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && wanted:
			// A verdict without the objects in this file could be wrong.
			return fmt.Errorf("read %s: %w", path, err)
		case err != nil:
			s.Ignored = append(s.Ignored, fmt.Errorf("read %s: %w", path, err))
			return nil
		}
		s.addAll(next.value, "", "")
	}
}

var kindField = regexp.MustCompile(`kind["']?\s*:\s*["']?(\w+)`)

// kindsIn reports whether a file names any kind, and a wanted one. It spares the parsing of
// nearly all of a must-gather.
func (s *Saved) kindsIn(content []byte) (named, wanted bool) {
	for _, match := range kindField.FindAllSubmatch(content, -1) {
		var o object
		o.SetKind(strings.TrimSuffix(string(match[1]), "List"))
		r := resourceOf(o)
		if slices.ContainsFunc(s.wanted, func(n resourceName) bool { return resourceName{name: n.name}.matches(r) }) {
			return true, true
		}
		named = true
	}
	return named, false
}

// document is any YAML or JSON value: a must-gather also holds files that are no objects.
type document struct{ value any }

func (d *document) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &d.value) }

// addAll adds an object, or those in a list. Items that the API listed take their type from the list.
func (s *Saved) addAll(value any, apiVersion, kind string) {
	if items, ok := value.([]any); ok {
		for _, item := range items {
			s.addAll(item, apiVersion, kind)
		}
		return
	}
	var o object
	if o.Object, _ = value.(map[string]any); o.Object == nil {
		return
	}
	if o.GetKind() == "" && kind != "" {
		o.SetAPIVersion(apiVersion)
		o.SetKind(kind)
	}
	if itemKind, ok := strings.CutSuffix(o.GetKind(), "List"); ok && o.GetName() == "" {
		s.addAll(o.Object["items"], o.GetAPIVersion(), itemKind)
	} else if o.GetKind() != "" && o.GetName() != "" {
		s.add(o)
	}
}

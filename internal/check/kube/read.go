package kube

import (
	"bufio"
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
		if err := saved.readFile(path); err != nil && saved.mayMatter(path) {
			return err
		} else if err != nil {
			saved.Ignored = append(saved.Ignored, err)
		}
		return ctx.Err()
	})
	return saved, err
}

var kindField = regexp.MustCompile(`\bkind"?\s*:\s*["']?(\w+)`)

// mayMatter reports whether a file that does not parse could hold a wanted object. A verdict
// without that object could be wrong, but a must-gather has many files that do not count.
func (s *Saved) mayMatter(path string) bool {
	content, err := os.ReadFile(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	for _, match := range kindField.FindAllSubmatch(bytes.ReplaceAll(content, []byte{0}, nil), -1) {
		var o object
		o.SetKind(strings.TrimSuffix(string(match[1]), "List"))
		if slices.ContainsFunc(s.wanted, func(n resourceName) bool { return resourceName{name: n.name}.matches(resourceOf(o)) }) {
			return true
		}
	}
	return false
}

func isObjectFile(path string, entry fs.DirEntry) bool {
	// macOS puts a "._" file of its own beside each file in an archive.
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) || strings.HasPrefix(entry.Name(), "._") {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

func (s *Saved) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// PowerShell saves a program's output as UTF-16.
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	decoder := yaml.NewYAMLOrJSONDecoder(bufio.NewReader(text), 4096)
	for {
		var next document
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		s.addAll(next.value, "", "")
	}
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

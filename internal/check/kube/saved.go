package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"orchestrator/internal/check"
	"orchestrator/pipelines"
)

// ErrNotSaved says that a check has nothing to judge, and does not demand that it has.
var ErrNotSaved = errors.New("none is saved")

// Saved is the objects in a folder of files.
type Saved struct {
	// Ignored says why each file was left out that does not parse and shows no sign of a wanted object.
	Ignored []error
	wanted  []resourceName
	// kinds holds the wanted objects by kind, and then by key. A kind that is not wanted has none.
	kinds map[savedKind]map[string]object
}

type savedKind struct{ group, kind string }

// Empty reports whether no object of any kind was found.
func (s *Saved) Empty() bool { return len(s.kinds) == 0 }

func resourceOf(o object) resource {
	kind := o.GroupVersionKind()
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return resource{group: kind.Group, version: kind.Version, plural: plural.Resource, kind: kind.Kind}
}

func (s *Saved) add(o object) {
	r := resourceOf(o)
	kind := savedKind{r.group, r.kind}
	if s.kinds[kind] == nil {
		s.kinds[kind] = map[string]object{}
	}
	if !slices.ContainsFunc(s.wanted, func(name resourceName) bool { return name.matches(r) }) {
		return
	}
	// A must-gather holds some objects twice, saved at different times.
	if other, ok := s.kinds[kind][o.key()]; !ok || !newer(other.GetResourceVersion(), o.GetResourceVersion()) {
		s.kinds[kind][o.key()] = o
	}
}

// Judge observes a kubernetes check once, as a gate would.
func (s *Saved) Judge(spec pipelines.KubernetesCheck) (check.Observation, error) {
	rule, err := newRule(spec, check.ForGate, nil)
	if err != nil {
		return check.Observation{}, err
	}
	name := parseResourceName(spec.Resource)
	var objects map[string]object
	// The core group sorts first, so "nodes" are not those of config.openshift.io.
	for _, kind := range slices.SortedFunc(maps.Keys(s.kinds), func(a, b savedKind) int { return strings.Compare(a.group, b.group) }) {
		for _, o := range s.kinds[kind] {
			if objects == nil && name.matches(resourceOf(o)) {
				objects = s.kinds[kind]
			}
		}
	}
	if objects == nil && spec.MinCount == 0 && len(spec.Names) == 0 {
		return check.Observation{}, ErrNotSaved
	}
	if objects == nil {
		return check.Observation{Blind: fmt.Sprintf("no object of the resource %q is saved", spec.Resource)}, nil
	}
	chosen := verdicts{}
	for key, o := range objects {
		inNamespace := spec.Namespace == "" || o.GetNamespace() == "" || o.GetNamespace() == spec.Namespace
		if inNamespace && rule.named(o) && rule.selector.Matches(labels.Set(o.GetLabels())) {
			chosen[key] = rule.problems(o)
		}
	}
	return check.Observation{Problems: rule.sum(chosen)}, nil
}

package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// found is set by an object of any kind.
	found bool
	// kinds holds the wanted objects by kind, and then by key.
	kinds map[savedKind]map[string]object
}

type savedKind struct{ group, kind string }

// Empty reports whether no object of any kind was found.
func (s *Saved) Empty() bool { return !s.found }

// resourceOf has no server to ask for a kind's plural, and so accepts each way to form one.
func resourceOf(o object) resource {
	kind := o.GroupVersionKind()
	name := strings.ToLower(kind.Kind)
	return resource{
		group: kind.Group, version: kind.Version, kind: kind.Kind,
		plural: name + "s", aliases: []string{name + "es", strings.TrimSuffix(name, "y") + "ies"},
	}
}

func (s *Saved) add(o object) {
	r := resourceOf(o)
	s.found = true
	if !slices.ContainsFunc(s.wanted, func(name resourceName) bool { return name.matches(r) }) {
		return
	}
	kind := savedKind{r.group, r.kind}
	if s.kinds[kind] == nil {
		s.kinds[kind] = map[string]object{}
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

package kube

import (
	"maps"
	"strconv"
)

// listing is the answer to a list.
type listing struct {
	Metadata struct{ ResourceVersion string }
	Items    []object
}

// mirror is a watcher's copy of the chosen objects, and what is wrong with them.
type mirror struct {
	rule     *rule
	objects  map[string]object
	verdicts verdicts
	// position is the resource version up to which every change has been applied.
	position string
	// values is what the verdicts were reached with.
	values map[string]string
}

func newMirror(rule *rule, from resource, list listing) *mirror {
	m := &mirror{rule: rule, objects: map[string]object{}, verdicts: verdicts{}, values: maps.Clone(rule.values())}
	for _, item := range list.Items {
		// A watch sends these, and a list of a built-in kind leaves them out.
		if item.GetKind() == "" {
			item.SetKind(from.kind)
			item.SetAPIVersion(from.apiVersion())
		}
		m.put(item)
	}
	m.position = list.Metadata.ResourceVersion
	return m
}

func (m *mirror) put(o object) {
	if m.rule.named(o) {
		m.objects[o.key()], m.verdicts[o.key()] = o, m.rule.problems(o)
	}
}

func (m *mirror) apply(change event) {
	switch change.kind {
	case "ADDED", "MODIFIED":
		m.put(change.object)
	case "DELETED":
		delete(m.objects, change.object.key())
		delete(m.verdicts, change.object.key())
	}
	m.position = change.object.GetResourceVersion()
}

// rejudge judges every object again if a step has written new values.
func (m *mirror) rejudge() {
	if values := m.rule.values(); !maps.Equal(values, m.values) {
		m.values = maps.Clone(values)
		for _, o := range m.objects {
			m.put(o)
		}
	}
}

// equals reports whether the mirror holds exactly the listed objects, in the listed versions.
func (m *mirror) equals(list listing) bool {
	count := 0
	for _, item := range list.Items {
		if !m.rule.named(item) {
			continue
		}
		if own, ok := m.objects[item.key()]; !ok || own.GetResourceVersion() != item.GetResourceVersion() {
			return false
		}
		count++
	}
	return count == len(m.objects)
}

// reached reports whether the mirror is at least as new as the list.
func (m *mirror) reached(list listing) bool {
	return newer(m.position, list.Metadata.ResourceVersion) || m.equals(list)
}

// newer is false for resource versions that are not numbers, which have no order.
func newer(version, than string) bool {
	a, errA := strconv.ParseUint(version, 10, 64)
	b, errB := strconv.ParseUint(than, 10, 64)
	return errA == nil && errB == nil && a > b
}

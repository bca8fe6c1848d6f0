package kube

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// object is a Kubernetes object of any kind.
type object struct{ unstructured.Unstructured }

// UnmarshalJSON keeps whole numbers whole, and takes an item of a list, which has no kind.
func (o *object) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &o.Object) }

// key is NAME or NAMESPACE/NAME.
func (o object) key() string {
	if namespace := o.GetNamespace(); namespace != "" {
		return namespace + "/" + o.GetName()
	}
	return o.GetName()
}

// condition is an entry of status.conditions.
type condition struct {
	status, reason, message string
	// generation is zero when the entry does not say which one it describes.
	generation int64
}

func (o object) condition(conditionType string) (condition, bool) {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	entries, _ := field.([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		if fields["type"] != conditionType {
			continue
		}
		text := func(name string) string {
			if fields[name] == nil {
				return ""
			}
			return fmt.Sprint(fields[name])
		}
		generation, _ := fields["observedGeneration"].(int64)
		return condition{text("status"), text("reason"), text("message"), generation}, true
	}
	return condition{}, false
}

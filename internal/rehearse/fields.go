package rehearse

import (
	"reflect"
	"strings"
	"sync"
)

// field is a part of a plan's type, under the name that a pipeline gives it.
type field struct {
	name  string
	index []int
}

var fieldCache sync.Map

// fieldsOf returns nil for a type that is a value in itself, such as a time.
func fieldsOf(of reflect.Type) []field {
	if known, ok := fieldCache.Load(of); ok {
		return known.([]field)
	}
	var fields []field
	for _, visible := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(visible.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, field{name, visible.Index})
		}
	}
	fieldCache.Store(of, fields)
	return fields
}

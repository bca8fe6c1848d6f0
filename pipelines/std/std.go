// Package std holds the built-in templates, which a pipeline names as "std/NAME".
package std

import "embed"

// FS holds NAME/template.hcl, and the scripts beside it.
//
//go:embed */*
var FS embed.FS

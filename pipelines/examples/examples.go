// Package examples holds the pipelines that `orchestrator init` writes.
package examples

import "embed"

// FS holds one folder for each example. None names a file outside its own.
//
//go:embed */*
var FS embed.FS

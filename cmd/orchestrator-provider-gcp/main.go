// Command orchestrator-provider-gcp is the plugin for Google Compute Engine.
package main

import (
	"orchestrator/providers"
	"orchestrator/providers/gcp"
)

func main() { providers.Serve(&gcp.Provider{}) }

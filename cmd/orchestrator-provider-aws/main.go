// Command orchestrator-provider-aws is the plugin for Amazon EC2.
package main

import (
	"orchestrator/providers"
	"orchestrator/providers/aws"
)

func main() { providers.Serve(&aws.Provider{}) }

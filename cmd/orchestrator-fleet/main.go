// Command orchestrator-fleet is orchestrator with the Temporal SDK. orchestrator starts it for a fleet's commands.
package main

import (
	"os"

	"orchestrator/internal/cli"
	"orchestrator/internal/fleet/temporal"
)

func main() { os.Exit(cli.MainWith(temporal.Dial)) }

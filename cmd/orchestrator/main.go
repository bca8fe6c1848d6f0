// Command orchestrator tests that a cluster installs and upgrades.
package main

import (
	"os"

	"orchestrator/internal/cli"
)

func main() { os.Exit(cli.Main()) }

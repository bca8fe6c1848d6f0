// Command orchestrator-provider-libvirt is the plugin that makes clusters of QEMU guests.
package main

import (
	"orchestrator/providers"
	"orchestrator/providers/libvirt"
)

func main() { providers.Serve(libvirt.New()) }

package cli

import "github.com/spf13/cobra"

func (a *app) gateCommands() []*cobra.Command { return nil }

package cli

import "github.com/spf13/cobra"

func (a *app) pipelineCommands() []*cobra.Command { return nil }

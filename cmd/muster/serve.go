package main

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/server"
)

func init() { commands = append(commands, newServe) }

func newServe(genericiooptions.IOStreams) *cobra.Command {
	options := server.NewOptions()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the webhook, the scheduler extender and the controller",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return server.Run(cmd.Context(), options) },
	}
	options.AddFlags(cmd.Flags())
	return cmd
}

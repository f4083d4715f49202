package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/server"
)

func newServe() *cobra.Command {
	options := server.NewOptions()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the webhook, the scheduler extender and the controller",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return interruptible(cmd, func(ctx context.Context) error { return server.Run(ctx, options) })
		},
	}
	options.AddFlags(cmd.Flags())
	return cmd
}

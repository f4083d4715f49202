package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/gang"
)

func newWait(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait GANG",
		Short: "Wait for a gang to end, and exit with 0 or with the code of the member that failed first",
		Example: `  muster wait train && muster run eval --image my/trainer -- python eval.py
  muster wait train --for=running --timeout 2h`,
		Args: takes(1, "name one gang: `muster get` lists them"),
	}
	view := addViewFlags(cmd, streams)
	state := cmd.Flags().String("for", "succeeded", "What to wait for: succeeded or running")
	timeout := cmd.Flags().String("timeout", "", "Give up after this long, such as 90s or 2d (default: never)")
	cmd.ValidArgsFunction = view.completeGangs()
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		running := strings.EqualFold(*state, "running")
		if !running && !strings.EqualFold(*state, "succeeded") {
			return fmt.Errorf("--for is %s: expected succeeded or running", gang.Quote(*state))
		}
		ctx := cmd.Context()
		if *timeout != "" {
			length, err := gang.ParseDuration(*timeout, 1)
			if err != nil {
				return fmt.Errorf("--timeout: %w", err)
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, length, fmt.Errorf("timed out after %s", length))
			defer cancel()
		}
		source, err := view.source(names)
		if err != nil {
			return err
		}
		return source.Wait(ctx, names[0], running)
	}
	return cmd
}

// Muster starts the pods of a training job together or not at all.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/inspect"
)

func main() {
	if err := newRoot(os.Args[0], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}).Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		if failed, ok := errors.AsType[*inspect.FailedError](err); ok {
			os.Exit(failed.Code)
		}
		os.Exit(1)
	}
}

// interruptible is for the commands that clean up after Ctrl-C. The others just die of it.
func interruptible(cmd *cobra.Command, run func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return run(ctx)
}

// untilInterrupted is for the commands that are meant to be ended with Ctrl-C.
func untilInterrupted(cmd *cobra.Command, run func(context.Context) error) error {
	return interruptible(cmd, func(ctx context.Context) error {
		if err := run(ctx); ctx.Err() == nil {
			return err
		}
		return nil
	})
}

package main

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
)

func newQueue(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "queue",
		Short:             "List the gangs that wait, in order, and those that run with their time left",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	view := addViewFlags(cmd, streams)
	view.addMusterNamespace(cmd)
	view.addAllNamespaces(cmd)
	view.addOutput(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source, printer, err := view.open(nil)
		if err != nil {
			return err
		}
		gangs, err := source.Gangs(cmd.Context())
		if err != nil {
			return err
		}
		if gangs = inspect.Queue(gangs); printer != nil {
			return render.Objects(streams.Out, printer, "Gang", gangs, view.asList(nil))
		}
		return render.Queue(screen.New(streams.Out), gangs, time.Now(), view.layout())
	}
	return cmd
}

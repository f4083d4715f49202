package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
)

func newDescribe(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe [GANG...]",
		Short:   "Show a gang's ranks, why it waits, who failed first, and its events",
		Example: "  muster describe llama",
	}
	view := addViewFlags(cmd, streams)
	view.addMusterNamespace(cmd)
	view.addAllNamespaces(cmd)
	view.addOutput(cmd, false)
	all := cmd.Flags().Bool("all", false, "Show every rank and every event, and cut no line short")
	cmd.ValidArgsFunction = view.completeGangs()
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		source, printer, err := view.open(names)
		if err != nil {
			return err
		}
		gangs, err := source.Describe(cmd.Context(), names...)
		switch {
		case err != nil && len(gangs) == 0:
			return err
		case printer != nil:
			return cmp.Or(render.Objects(streams.Out, printer, "Gang", gangs, view.asList(names)), err)
		case len(gangs) == 0:
			noteNoGangs(source)
		}
		out := screen.New(streams.Out)
		for i, g := range gangs {
			if i > 0 {
				out.Line()
				out.Line()
			}
			render.Describe(out, g, time.Now(), *all || view.layout().Wide)
		}
		return cmp.Or(out.Err(), err)
	}
	return cmd
}

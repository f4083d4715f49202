package main

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
)

func newNodes(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "Draw each node's GPUs and the gangs that hold them",
		Example: `  muster nodes
  muster nodes -l topology.kubernetes.io/zone=a -o wide`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	view := addViewFlags(cmd, streams)
	view.addOutput(cmd, true)
	selector := cmd.Flags().StringP("selector", "l", "", "Only the nodes with these labels")
	all := cmd.Flags().Bool("all", false, "Also the nodes with no GPU and no member")
	view.addMusterNamespace(cmd)
	// Nodes belong to no namespace. As kubectl does, accept the flag all the same.
	cmd.Flags().BoolP("all-namespaces", "A", false, "")
	cobra.CheckErr(cmd.Flags().MarkHidden("all-namespaces"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source, printer, err := view.open(nil)
		if err != nil {
			return err
		}
		nodes, err := source.Nodes(cmd.Context(), inspect.NodeRequest{Selector: *selector, All: *all, Now: time.Now()})
		switch {
		case err != nil:
			return err
		case printer != nil:
			return render.Objects(streams.Out, printer, "Node", nodes, view.asList(nil))
		case len(nodes) == 0:
			source.Note("No node was found that has GPUs or members of a gang.")
			return nil
		}
		return render.Nodes(screen.New(streams.Out), nodes, source.Namespace, view.layout())
	}
	return cmd
}

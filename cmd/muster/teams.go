package main

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
)

func newTeams(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "teams",
		Short:             "Show each team's guarantee, use, borrowing, queue and recent GPU-hours",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	view := &viewFlags{streams: streams, kube: addKubeFlags(cmd)}
	view.addOutput(cmd, true)
	view.addMusterNamespace(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source, printer, err := view.open(nil)
		if err != nil {
			return err
		}
		teams, err := source.Teams(cmd.Context())
		switch {
		case err != nil:
			return err
		case printer != nil:
			return render.Objects(streams.Out, printer, "Team", teams, view.asList(nil))
		case len(teams) == 0:
			source.Note("No team is named, and no namespace has used a GPU lately.")
			return nil
		}
		return render.Teams(screen.New(streams.Out), teams, view.layout())
	}
	return cmd
}

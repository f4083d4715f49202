package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
)

func newGet(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get [GANG...]",
		Short: "List gangs, with their phase and the reason for it",
		Example: `  muster get
  muster get -A -w
  muster get --phase failed -l project=llama
  muster get llama -o jsonpath='{.members[0].pod}'`,
	}
	view := addViewFlags(cmd, streams)
	view.addMusterNamespace(cmd)
	view.addAllNamespaces(cmd)
	view.addOutput(cmd, true)
	watch := cmd.Flags().BoolP("watch", "w", false, "After the list, print a line for each change")
	selector := cmd.Flags().StringP("selector", "l", "", "Only the gangs that have a pod with these labels")
	phases := cmd.Flags().StringSlice("phase", nil, "Only the gangs in these phases, such as queued,running")
	cmd.ValidArgsFunction = view.completeGangs()
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		filter, badFilter := inspect.NewFilter(*selector, *phases)
		if badFilter != nil {
			return badFilter
		}
		source, printer, err := view.open(names)
		if err != nil {
			return err
		}
		layout := view.layout()
		layout.Watch = *watch
		table := render.NewGangTable(screen.New(streams.Out), layout)
		first := true
		show := func(gangs []*inspect.Gang) error {
			defer func() { first = false }()
			if gangs = filter.Apply(gangs); printer != nil {
				return render.Objects(streams.Out, printer, "Gang", gangs, !*watch && view.asList(names))
			}
			if len(gangs) == 0 && first {
				noteNoGangs(source)
			}
			return table.Print(gangs, time.Now())
		}
		if *watch {
			return untilInterrupted(cmd, func(ctx context.Context) error { return source.Watch(ctx, names, show) })
		}
		gangs, err := source.Gangs(cmd.Context(), names...)
		if err != nil && len(gangs) == 0 {
			return err
		}
		return cmp.Or(show(gangs), err)
	}
	return cmd
}

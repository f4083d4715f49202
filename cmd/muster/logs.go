package main

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
)

// followedRanks is the most that are followed at once by default.
const followedRanks = 128

func newLogs(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs GANG",
		Short: "Print the logs of all ranks, or after a failure of the one that failed first",
		Example: `  muster logs llama -f
  muster logs llama --rank 0 --tail 100
  muster logs llama --failed --attempt 0`,
		Args: takes(1, "name one gang: `muster get` lists them"),
	}
	view := addViewFlags(cmd, streams)
	var request inspect.LogRequest
	flags := cmd.Flags()
	flags.IntSliceVarP(&request.Ranks, "rank", "r", nil, "Only these ranks, such as 0 or 0,3")
	flags.BoolVar(&request.AllRanks, "all-ranks", false, "All ranks, even after a failure")
	flags.BoolVar(&request.Failed, "failed", false, "The log of the latest failure, time-out or preemption, even though the gang runs again")
	attempt := flags.Int("attempt", 0, "This attempt, counted from 0 (default: the latest)")
	flags.BoolVarP(&request.Options.Follow, "follow", "f", false, "Wait for the gang to start, and follow it through restarts to its end and its exit code")
	flags.StringVarP(&request.Options.Container, "container", "c", "", "The container (default: the one that counts for completion)")
	flags.BoolVar(&request.Options.Timestamps, "timestamps", false, "Put the time before each line")
	flags.IntVar(&request.MaxStreams, "max-log-requests", followedRanks, "The most ranks to follow at once")
	tail := flags.Int64("tail", -1, "Only this many last lines of each rank; -1 is all")
	since := flags.Duration("since", 0, "Only lines newer than this, such as 10m")
	raw := flags.Bool("raw", false, "Let the logs' colours and other control sequences through")
	cmd.MarkFlagsMutuallyExclusive("rank", "all-ranks", "failed")
	cmd.MarkFlagsMutuallyExclusive("attempt", "follow")
	cmd.ValidArgsFunction = view.completeGangs()
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		request.Gang = names[0]
		if flags.Changed("attempt") {
			request.Attempt = attempt
		}
		if *tail >= 0 {
			request.Options.TailLines = tail
		}
		if *since < 0 {
			return fmt.Errorf("--since %s is negative", *since)
		} else if *since > 0 {
			request.Options.SinceSeconds = ptr.To(int64(math.Ceil(since.Seconds())))
		}
		source, err := view.source(names)
		if err != nil {
			return err
		}
		out := screen.New(streams.Out)
		return source.Logs(cmd.Context(), request, func(line inspect.LogLine) error { return render.LogLine(out, line, *raw) })
	}
	return cmd
}

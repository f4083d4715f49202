package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/simulate"
	"github.com/muster/muster/internal/textfile"
)

type simulateCommand struct {
	genericiooptions.IOStreams
	simulate.Options
	output, html string
}

func newSimulate(streams genericiooptions.IOStreams) *cobra.Command {
	s := &simulateCommand{IOStreams: streams, Options: simulate.Options{Queue: queue.DefaultConfig()}}
	cmd := &cobra.Command{
		Use:   "simulate TRACE.csv --nodes N",
		Short: "Replay a trace of jobs through the queue and report the waits",
		Long: `Replay a trace of jobs through the queue and the planner of the server, with no cluster.

The trace is CSV with the columns submission_time (seconds, or a date and time),
duration (seconds), num_gpu and, if you like, job_id. "-" reads standard input.
A job with more GPUs than a node is a gang of whole-node pods.`,
		Example: "  muster simulate jobs.csv --nodes 20 --gpus-per-node 8 --declare 2 --html jobs.html",
		Args:    takes(1, "expected one trace file"),
		RunE:    s.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&s.Nodes, "nodes", 0, "Number of nodes (required).")
	flags.IntVar(&s.GPUsPerNode, "gpus-per-node", 8, "GPUs in each node.")
	flags.Float64Var(&s.Declare, "declare", 0, "Each job's max-runtime as a multiple of its duration. With 0, no job declares one.")
	flags.StringVarP(&s.output, "output", "o", "text", "Output format: text, json or yaml.")
	flags.StringVar(&s.html, "html", "", "Also write a page with a timeline to this `file`.")
	s.Queue.AddOrderFlags(flags)
	cobra.CheckErr(cmd.MarkFlagRequired("nodes"))
	return cmd
}

func (s *simulateCommand) run(cmd *cobra.Command, args []string) error {
	// A slip in a flag should not cost a long replay.
	if err := errors.Join(s.Validate(), writeAs(io.Discard, s.output, simulate.Summary{})); err != nil {
		return err
	}
	trace, _ := os.Stat(args[0])
	if page, err := os.Stat(s.html); err == nil && os.SameFile(trace, page) {
		return errors.New("--html would overwrite the trace")
	}
	jobs, err := textfile.Parse(args[0], s.In, simulate.ReadTrace)
	if err != nil {
		return err
	}
	meter := &simulate.Meter{Out: s.ErrOut, Terminal: printers.IsTerminal(s.ErrOut), Now: time.Now}
	s.Progress = meter.Update
	runs, err := simulate.Replay(cmd.Context(), jobs, s.Options)
	meter.Clear()
	if err != nil {
		return err
	}
	summary := simulate.Summarise(runs, s.Options)
	if err := writeAs(s.Out, s.output, summary); err != nil || s.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := simulate.WriteHTML(&page, filepath.Base(textfile.Name(args[0])), runs, summary); err != nil {
		return err
	}
	return os.WriteFile(s.html, page.Bytes(), 0o644)
}

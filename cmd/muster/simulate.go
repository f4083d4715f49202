package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/simulate"
	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/internal/textfile"
)

type simulateCommand struct {
	genericiooptions.IOStreams
	simulate.Options
	output, html, teams string
}

func newSimulate(streams genericiooptions.IOStreams) *cobra.Command {
	s := &simulateCommand{IOStreams: streams, Options: simulate.Options{Queue: queue.DefaultConfig()}}
	cmd := &cobra.Command{
		Use:   "simulate TRACE --nodes N",
		Short: "Replay a trace of jobs through the queue and report the waits",
		Long: `Replay a trace of jobs through the queue and the planner of the server, with no cluster.

The trace is CSV with the columns submission_time (seconds, or a date and time),
duration (seconds), num_gpu and, if you like, job_id, time_limit, user and priority.
It can also be the output of sacct -P, a file in the Standard Workload Format, or
Muster's own log. "-" reads standard input.
A job with more GPUs than a node is a gang of whole-node pods.`,
		Example: "  muster simulate jobs.csv --nodes 20 --gpus-per-node 8 --declare 2 --html jobs.html",
		Args:    takes(1, "expected one trace file"),
		RunE:    s.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&s.Nodes, "nodes", 0, "Number of nodes (required).")
	flags.IntVar(&s.GPUsPerNode, "gpus-per-node", 8, "GPUs in each node.")
	flags.Float64Var(&s.Declare, "declare", 0, "Each job's max-runtime as a multiple of its duration. With 0, each has the limit that the trace gives it.")
	flags.BoolVar(&s.IgnoreLimits, "ignore-limits", false, "Replay as if no job declared a limit.")
	flags.StringVar(&s.teams, "teams", "", "Share the cluster as in this `file`, a teams.yaml. Each user is a namespace.")
	flags.StringVarP(&s.output, "output", "o", "text", "Output format: text, json or yaml.")
	flags.StringVar(&s.html, "html", "", "Also write a page with a timeline to this `file`.")
	s.Queue.AddOrderFlags(flags)
	cobra.CheckErr(cmd.MarkFlagRequired("nodes"))
	return cmd
}

func (s *simulateCommand) run(cmd *cobra.Command, args []string) error {
	if s.teams != "" {
		var err error
		if s.Queue.Teams, err = textfile.Parse(s.teams, s.In, readTeams); err != nil {
			return err
		}
	}
	// A slip in a flag should not cost a long replay.
	if err := errors.Join(s.Validate(), writeAs(io.Discard, s.output, simulate.Summary{})); err != nil {
		return err
	}
	for what, path := range map[string]string{"trace": args[0], "teams": s.teams} {
		input, _ := os.Stat(path)
		if page, err := os.Stat(s.html); err == nil && os.SameFile(input, page) {
			return errors.New("--html would overwrite the " + what)
		}
	}
	trace, err := textfile.Parse(args[0], s.In, simulate.ReadTrace)
	if err != nil {
		return err
	}
	for _, note := range trace.Notes {
		fmt.Fprintln(s.ErrOut, note)
	}
	for _, warning := range s.Queue.Teams.Shortfalls(s.Cluster(), []corev1.ResourceName{simulate.GPU}) {
		fmt.Fprintln(s.ErrOut, "Warning:", warning)
	}
	meter := &simulate.Meter{Out: s.ErrOut, Terminal: printers.IsTerminal(s.ErrOut), Now: time.Now}
	s.Progress = meter.Update
	runs, err := simulate.Replay(cmd.Context(), trace.Jobs, s.Options)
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

func readTeams(r io.Reader) (*teams.Config, error) {
	text, err := textfile.Read(r, textfile.MaxYAMLBytes)
	if err != nil {
		return nil, err
	}
	return teams.Parse(text, gang.DefaultGPUs())
}

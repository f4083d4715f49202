package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/simulate"
)

func init() { commands = append(commands, newSimulate) }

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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("expected one trace file, got %d arguments", len(args))
			}
			return nil
		},
		RunE: s.run,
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
	write, known := map[string]func(simulate.Summary) error{
		"text": func(summary simulate.Summary) error { return summary.WriteText(s.Out) },
		"json": func(summary simulate.Summary) error {
			encoder := json.NewEncoder(s.Out)
			encoder.SetIndent("", "  ")
			return encoder.Encode(summary)
		},
		"yaml": func(summary simulate.Summary) error {
			data, err := yaml.Marshal(summary)
			if err == nil {
				_, err = s.Out.Write(data)
			}
			return err
		},
	}[s.output]
	if !known {
		return fmt.Errorf("--output is %q: expected text, json or yaml", s.output)
	}
	if err := s.Validate(); err != nil {
		return err
	}
	name, jobs, err := s.read(args[0])
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	meter := &simulate.Meter{Out: s.ErrOut, Terminal: printers.IsTerminal(s.ErrOut), Now: time.Now}
	s.Progress = meter.Update
	runs, err := simulate.Replay(cmd.Context(), jobs, s.Options)
	meter.Clear()
	if err != nil {
		return err
	}
	summary := simulate.Summarise(runs, s.Options)
	if err := write(summary); err != nil || s.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := simulate.WriteHTML(&page, filepath.Base(name), runs, summary); err != nil {
		return err
	}
	return os.WriteFile(s.html, page.Bytes(), 0o644)
}

func (s *simulateCommand) read(path string) (name string, jobs []simulate.Job, err error) {
	name, in := "standard input", s.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return path, nil, errors.Unwrap(err)
		}
		defer file.Close()
		trace, _ := file.Stat()
		if page, err := os.Stat(s.html); err == nil && os.SameFile(trace, page) {
			return path, nil, errors.New("--html would overwrite the trace")
		}
		name, in = path, file
	}
	jobs, err = simulate.ReadTrace(in)
	return name, jobs, err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
	"github.com/muster/muster/internal/submit"
	"github.com/muster/muster/internal/workload"
	"github.com/muster/muster/webhook"
)

type runCommand struct {
	submit.Request
	view   *viewFlags
	print  *genericclioptions.PrintFlags
	dryRun string
	follow bool
}

func newRun(streams genericiooptions.IOStreams) *cobra.Command {
	r := &runCommand{print: genericclioptions.NewPrintFlags("created").WithTypeSetter(scheme.Scheme)}
	cmd := &cobra.Command{
		Use:   "run NAME --image IMAGE [flags] -- COMMAND...",
		Short: "Submit a training job: an Indexed Job with Muster's label",
		Example: `  muster run llama --nodes 4 --gpus 8 --image my/trainer -f -- torchrun train.py
  muster run llama --nodes 4 --gpus 8 --image my/trainer --dry-run=client -o yaml > llama.yaml`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              r.run,
	}
	r.view = &viewFlags{streams: streams, kube: addKubeFlags(cmd), gpus: gang.DefaultGPUs()}
	flags := cmd.Flags()
	flags.StringVar(&r.Image, "image", "", "The container image (required)")
	flags.IntVar(&r.Nodes, "nodes", 1, "The number of pods. Those with few GPUs may share a node")
	flags.IntVar(&r.GPUs, "gpus", 0, "GPUs for each pod")
	flags.StringVar(&r.GPUResource, "gpu-resource", "nvidia.com/gpu", "The resource that --gpus asks for")
	flags.StringVar(&r.CPU, "cpu", "", "CPUs to request for each pod")
	flags.StringVar(&r.Memory, "memory", "", "Memory to request for each pod, such as 64Gi")
	flags.StringVar(&r.MaxRuntime, "max-runtime", "", "The time limit, such as 90m or 2d")
	flags.StringVar(&r.PriorityClass, "priority-class", "", "The PriorityClass of its pods")
	flags.IntVar(&r.Array, "array", 1, "Run this many gangs, which MUSTER_GROUP tells apart")
	flags.StringArrayVarP(&r.Env, "env", "e", nil, "A variable, as NAME=VALUE. Repeatable")
	flags.StringArrayVar(&r.Volumes, "volume", nil, "CLAIM:/PATH, configmap/NAME:/PATH or secret/NAME:/PATH, with :ro to only read. Repeatable")
	flags.StringArrayVar(&r.Keys, "set", nil, "Any of Muster's keys, such as framework=jax. Repeatable")
	flags.StringToStringVarP(&r.Labels, "labels", "l", nil, "Labels for the Job and its pods")
	flags.StringToStringVar(&r.NodeSelector, "node-selector", nil, "Only nodes with these labels")
	flags.StringVar(&r.dryRun, "dry-run", "none", "client only prints the Job, and server also has the API server check it")
	flags.BoolVarP(&r.follow, "follow", "f", false, "Follow it from the queue through its logs, and exit as it does")
	r.print.AddFlags(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("image"))
	return cmd
}

func (r *runCommand) run(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) != 1) {
		return errors.New("give one name, and the command after --")
	}
	r.Name, r.Command = args[0], args[1:]
	job, err := r.Job()
	options := metav1.CreateOptions{}
	switch {
	case err != nil:
		return err
	case r.follow && (r.dryRun != "none" || workload.Of(job).Membership != nil):
		return errors.New("--follow takes one gang that really runs, so not --dry-run, --array or a size below --nodes")
	case r.dryRun == "client":
		job.Namespace = *r.view.kube.Namespace
	case r.dryRun == "server":
		options.DryRun = []string{metav1.DryRunAll}
	case r.dryRun != "none":
		return fmt.Errorf("--dry-run is %s: expected none, client or server", gang.Quote(r.dryRun))
	}
	if r.dryRun != "none" {
		r.print.NamePrintFlags.Operation += " (dry run)"
	}
	printer, err := r.print.ToPrinter()
	if err = cmp.Or(err, webhook.DefaultOptions().ValidateWorkload(workload.Of(job), nil).Refusal); err != nil {
		return err
	}
	if r.dryRun == "client" {
		return printer.PrintObj(job, r.view.streams.Out)
	}
	source, err := r.view.source(nil)
	if err != nil {
		return err
	}
	if job, err = source.Client.BatchV1().Jobs(source.Namespace).Create(cmd.Context(), job, options); err != nil {
		return err
	}
	if !r.follow {
		return printer.PrintObj(job, r.view.streams.Out)
	}
	if err := printer.PrintObj(job, r.view.streams.ErrOut); err != nil {
		return err
	}
	return interruptible(cmd, func(ctx context.Context) error {
		if err := r.followJob(ctx, source, job); ctx.Err() == nil {
			return err
		}
		return fmt.Errorf("no longer following; the Job runs on until `kubectl delete job %s`", job.Name)
	})
}

func (r *runCommand) followJob(ctx context.Context, source *inspect.Source, job *batchv1.Job) error {
	if err := source.AwaitJob(ctx, job); err != nil {
		return err
	}
	request := inspect.LogRequest{Gang: inspect.GangOf(job), AllRanks: r.Nodes <= followedRanks, MaxStreams: followedRanks}
	if request.Options.Follow = true; !request.AllRanks {
		request.Ranks = []int{0}
	}
	out := screen.New(r.view.streams.Out)
	return source.Logs(ctx, request, func(line inspect.LogLine) error { return render.LogLine(out, line, false) })
}

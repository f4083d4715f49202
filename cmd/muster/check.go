package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/offline"
	"github.com/muster/muster/webhook"
)

func newCheck(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [-f FILE]",
		Short: "Check manifests without a cluster, or else the installation",
		Long: `With -f, print the webhook's verdict on each object, and its first pod as it would be
injected. No cluster is asked. The exit status is 1 if an object would be refused or its gang Invalid.

With no file, check the installation in the current cluster and say how to mend each fault.`,
		Example: `  muster check -f job.yaml
  helm template ./chart | muster check -f -
  muster check`,
		Args: takes(0, "check takes no arguments: name each file with -f"),
	}
	kube, flags, o := addKubeFlags(cmd), cmd.Flags(), webhook.DefaultOptions()
	files := flags.StringArrayP("filename", "f", nil, "a file or directory of manifests, or - for standard input")
	output := flags.StringP("output", "o", "", "with -f: json or yaml, for the verdicts as data")
	flags.Var(&gang.GPUFlag{Names: &o.Defaults.GPUResources}, "gpu-resources", "with -f: as for serve")
	flags.StringVar(&o.SchedulerName, "scheduler-name", o.SchedulerName, "with -f: as for serve")
	flags.StringVar(&o.ClusterDomain, "cluster-domain", o.ClusterDomain, "with -f: as for serve")
	flags.Var(&o.Ports, "host-port-range", "with -f: as for serve")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case len(*files) == 0 && *output != "":
			return errors.New("--output needs a file to check: name one with -f")
		case len(*files) == 0:
			return interruptible(cmd, func(ctx context.Context) error { return runLiveCheck(ctx, kube, streams) })
		}
		documents, err := offline.ReadPaths(*files, streams.In)
		if err != nil {
			return err
		}
		results := offline.Check(o, cmp.Or(*kube.Namespace, corev1.NamespaceDefault), documents)
		report := offline.Report{Results: results}
		return cmp.Or(writeAs(streams.Out, *output, report), report.Refusals())
	}
	return cmd
}

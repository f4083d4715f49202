package main

import (
	"io"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/schedconfig"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/manifests"
)

func newSchedulerConfig(streams genericiooptions.IOStreams) *cobra.Command {
	var (
		o     = schedconfig.Options{GPUs: gang.DefaultGPUs()}
		merge string
	)
	cmd := &cobra.Command{
		Use:   "scheduler-config",
		Short: "Print the kube-scheduler configuration that registers Muster",
		Long: `Print the KubeSchedulerConfiguration that registers Muster with the cluster's own
kube-scheduler: a second profile and three extender entries.

The scheduler needs ca.crt, tls.crt and tls.key of the Secret muster-scheduler-tls as files.
On the host network it cannot resolve Services, so give Muster's cluster IP in --url.`,
		Example: `  muster scheduler-config --url https://10.96.0.50:9444 --kubeconfig-file /etc/kubernetes/scheduler.conf
  muster scheduler-config --url https://10.96.0.50:9444 --merge config.yaml > merged.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host := "muster." + o.LeaseNamespace + ".svc"
			if o.URL == "" {
				o.URL = "https://" + host + ":9444"
			}
			if !cmd.Flags().Changed("server-name") {
				o.ServerName = host
			}
			config, err := schedulerConfig(streams.In, merge, o)
			if err != nil {
				return err
			}
			_, err = streams.Out.Write(config)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&merge, "merge", "", "print this configuration (- for standard input) with Muster added; the file is not changed")
	flags.StringVarP(&o.LeaseNamespace, "namespace", "n", manifests.DefaultNamespace, "Muster's namespace")
	flags.StringVar(&o.URL, "url", "", "where the scheduler reaches Muster (default https://muster.NAMESPACE.svc:9444)")
	flags.StringVar(&o.ServerName, "server-name", "", "name in Muster's certificate, or empty for the host of --url (default muster.NAMESPACE.svc)")
	flags.StringVar(&o.SchedulerName, "scheduler-name", "muster", "name of Muster's profile")
	flags.StringVar(&o.CAFile, "ca-file", "/etc/muster/tls/ca.crt", "the scheduler's path to Muster's CA")
	flags.StringVar(&o.CertFile, "cert-file", "/etc/muster/tls/tls.crt", "the scheduler's path to its client certificate")
	flags.StringVar(&o.KeyFile, "key-file", "/etc/muster/tls/tls.key", "the scheduler's path to its client key")
	flags.StringVar(&o.Kubeconfig, "kubeconfig-file", "", "the scheduler's path to its kubeconfig: with --config it ignores its --kubeconfig")
	flags.BoolVar(&o.Bundled, "bundled", false, "for a second kube-scheduler that schedules members and routed GPU pods")
	flags.Var(&gang.GPUFlag{Names: &o.GPUs}, "gpu-resources", "as for serve: unlabelled pods are packed by these")
	return cmd
}

func schedulerConfig(stdin io.Reader, merge string, o schedconfig.Options) ([]byte, error) {
	if merge == "" {
		return schedconfig.New(o)
	}
	return textfile.Parse(merge, stdin, func(existing io.Reader) ([]byte, error) { return schedconfig.Merge(existing, o) })
}

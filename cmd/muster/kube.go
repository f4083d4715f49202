package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/internal/doctor"
	"github.com/muster/muster/internal/inspect/screen"
	"github.com/muster/muster/internal/version"
)

// completionTimeout keeps a cluster that does not answer from hanging the shell.
const completionTimeout = 5 * time.Second

// addKubeFlags gives a command kubectl's flags for choosing a cluster. All of
// them work, but the help lists only those in daily use.
func addKubeFlags(cmd *cobra.Command) *genericclioptions.ConfigFlags {
	flags := genericclioptions.NewConfigFlags(true)
	flags.CacheDir = nil
	flags.AddFlags(cmd.Flags())
	for _, name := range []string{
		"as", "as-group", "as-uid", "as-user-extra", "certificate-authority", "client-certificate", "client-key", "cluster",
		"disable-compression", "insecure-skip-tls-verify", "proxy-url", "request-timeout", "server", "tls-server-name", "token", "user",
	} {
		cobra.CheckErr(cmd.Flags().MarkHidden(name))
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", completer(func(context.Context) ([]string, error) {
		config, err := flags.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), err
	})))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", completer(func(ctx context.Context) (names []string, err error) {
		client, _, err := connect(flags)
		if err != nil {
			return nil, err
		}
		list, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, namespace := range list.Items {
			names = append(names, namespace.Name)
		}
		return names, nil
	})))
	return flags
}

// completer offers the names that list gives, but for those already typed.
func completer(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, err := list(ctx)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// connect gives a client, and the namespace that the flags or the context choose.
func connect(flags *genericclioptions.ConfigFlags) (kubernetes.Interface, string, error) {
	config, err := flags.ToRESTConfig()
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, "", err
	}
	config.UserAgent = "muster-cli/" + version.String()
	config.ContentType = runtime.ContentTypeProtobuf
	// The logs of a gang are one request a rank.
	config.QPS, config.Burst = 100, 300
	client, err := kubernetes.NewForConfig(config)
	return client, namespace, err
}

// runLiveCheck is `check` without a file.
func runLiveCheck(ctx context.Context, flags *genericclioptions.ConfigFlags, streams genericiooptions.IOStreams) error {
	client, namespace, err := connect(flags)
	if err != nil {
		return err
	}
	d := doctor.Doctor{Client: client, Namespace: namespace, Patience: 10 * time.Second}
	err = doctor.Report(screen.New(streams.Out), d.Examine(ctx))
	return cmp.Or(ctx.Err(), err)
}

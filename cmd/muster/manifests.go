package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/muster/muster/internal/kubeversion"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/manifests"
)

func newManifests(streams genericiooptions.IOStreams) *cobra.Command {
	var (
		o          manifests.Options
		files      []string
		context    string
		showValues bool
		kubeconfig = clientcmd.NewDefaultClientConfigLoadingRules()
	)
	cmd := &cobra.Command{
		Use:   "manifests",
		Short: "Print the objects that install Muster",
		Long: `Print the objects that install Muster, from the Helm chart inside this binary.
The namespace muster-system is among them. Any other must exist already.`,
		Example: `  muster manifests --set image.repository=$REPOSITORY | kubectl apply --server-side -f -
  muster manifests --show-values > values.yaml
  muster manifests -f values.yaml --kube-version 1.37.2`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			if showValues {
				_, err := fmt.Fprint(streams.Out, manifests.DefaultValues)
				return err
			}
			for _, name := range files {
				data, err := textfile.Parse(name, streams.In, io.ReadAll)
				if err != nil {
					return err
				}
				o.Files = append(o.Files, manifests.File{Name: name, Data: data})
			}
			if err := followCluster(&o, kubeconfig, context, streams); err != nil {
				return err
			}
			notes, err := manifests.Write(streams.Out, o)
			if err == nil {
				fmt.Fprintln(streams.ErrOut, notes)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Namespace, "namespace", "n", manifests.DefaultNamespace, "Muster's namespace")
	flags.StringVar(&o.KubeVersion, "kube-version", "", "version of the bundled kube-scheduler (default: ask the cluster)")
	flags.StringSliceVar(&o.APIVersions, "api-versions", nil, "APIs of a cluster that is not asked, such as security.openshift.io/v1")
	flags.StringSliceVarP(&files, "values", "f", nil, "file of values, or - for standard input")
	flags.StringArrayVar(&o.Set, "set", nil, "values as in Helm: a.b=1,c={x,y},d[0].e=true")
	flags.StringArrayVar(&o.SetString, "set-string", nil, "like --set, but every value is a string")
	flags.StringArrayVar(&o.SetFile, "set-file", nil, "like --set, but every value is read from the file named")
	flags.StringArrayVar(&o.SetJSON, "set-json", nil, `values in JSON: tolerations=[{"operator":"Exists"}], or a whole object`)
	flags.StringArrayVar(&o.SetLiteral, "set-literal", nil, "one string value, in which no character is special")
	flags.BoolVar(&showValues, "show-values", false, "print the default values, with comments")
	flags.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "kubeconfig of the cluster to ask for its version")
	flags.StringVar(&context, "context", "", "context of that kubeconfig")
	return cmd
}

// followCluster asks the cluster for its version and its APIs, unless the bundled scheduler is off or its version is given.
func followCluster(o *manifests.Options, rules *clientcmd.ClientConfigLoadingRules, context string, streams genericiooptions.IOStreams) error {
	if needed, err := manifests.NeedsCluster(*o); err != nil || !needed {
		return err
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		fmt.Fprintf(streams.ErrOut, "Warning: with no cluster to ask, the bundled kube-scheduler is that for %s. Set --kube-version to your cluster's.\n", manifests.OldestKubeVersion)
		return nil
	} else if err != nil {
		return err
	}
	config.Timeout = 10 * time.Second
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return fmt.Errorf("asking the cluster for its version (--kube-version would say it instead): %w", err)
	}
	served, _, err := kubeversion.Served(version)
	if err != nil {
		return err
	}
	groups, err := client.ServerGroups()
	if err != nil {
		return fmt.Errorf("asking the cluster for its APIs: %w", err)
	}
	o.KubeVersion, o.APIVersions = served.String(), append(o.APIVersions, metav1.ExtractGroupVersions(groups)...)
	return nil
}

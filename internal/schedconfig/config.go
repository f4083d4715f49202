// Package schedconfig writes the KubeSchedulerConfiguration that registers
// Muster with a stock kube-scheduler, or adds Muster to an existing one.
package schedconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/muster/muster/internal/gang"
)

const (
	apiVersion       = "kubescheduler.config.k8s.io/v1"
	kind             = "KubeSchedulerConfiguration"
	defaultScheduler = "default-scheduler"

	// bindTimeout has to outlast a whole gang's way through kube-scheduler, which for the largest takes
	// minutes. The barrier ends a wait that leads nowhere, and HTTP/2's pings end one on a frozen Muster.
	bindTimeout = "10m"
	// filterTimeout is what a hung Muster costs each pod that the scheduler tries.
	filterTimeout = "2s"
	// scoreTimeout is what it costs a GPU pod on top of that.
	scoreTimeout = "1s"
)

// Options says how kube-scheduler reaches Muster. Paths are as kube-scheduler sees them.
type Options struct {
	// URL is https://host:port of the extender.
	URL string
	// SchedulerName names Muster's profile; "muster" if empty.
	SchedulerName string
	// CAFile verifies Muster. CertFile and KeyFile identify the scheduler.
	CAFile, CertFile, KeyFile string
	// ServerName is the name in Muster's certificate, if the URL's host is not.
	ServerName string
	// Bundled is for a kube-scheduler that runs beside the cluster's own, for members
	// and the unlabelled GPU pods that are routed to it. It takes the Lease muster-scheduler.
	Bundled bool
	// GPUs are the resources by which unlabelled pods are packed.
	GPUs []corev1.ResourceName
	// LeaseNamespace is where a bundled scheduler keeps its Lease; "muster-system" if empty.
	LeaseNamespace string
	// Kubeconfig, if set, becomes clientConnection.kubeconfig. kube-scheduler
	// ignores its own --kubeconfig flag once it is given --config.
	Kubeconfig string
}

// New returns a whole configuration.
func New(o Options) ([]byte, error) {
	return Merge(strings.NewReader("apiVersion: "+apiVersion+"\nkind: "+kind+"\n"), o)
}

func (o Options) profileName() string { return cmp.Or(o.SchedulerName, "muster") }

func (o Options) validate() error {
	u, err := url.Parse(o.URL)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || strings.TrimSuffix(o.URL, "/") != "https://"+u.Host {
		return fmt.Errorf("the extender's URL is %q: expected https://host:port and nothing more", o.URL)
	}
	if problems := validation.IsDNS1123Subdomain(o.profileName()); len(problems) > 0 {
		return fmt.Errorf("the scheduler name %q is not valid: %s", o.SchedulerName, problems[0])
	}
	if o.CAFile == "" {
		return errors.New("no CA file: without one kube-scheduler would not verify Muster")
	}
	if o.CertFile == "" || o.KeyFile == "" {
		return errors.New("no client certificate or key: Muster answers only a scheduler that has both")
	}
	return nil
}

// The upstream types would print every unset field, so these are the few that Muster sets.

type clientConnection struct {
	Kubeconfig string `yaml:"kubeconfig"`
}

type leaderElection struct {
	ResourceNamespace string `yaml:"resourceNamespace"`
	ResourceName      string `yaml:"resourceName"`
}

// profile leaves plugins untyped, as it carries over the operator's, with fields that this build may not know.
type profile struct {
	SchedulerName            string         `yaml:"schedulerName"`
	PercentageOfNodesToScore int            `yaml:"percentageOfNodesToScore,omitempty"`
	PluginConfig             []any          `yaml:"pluginConfig,omitempty"`
	Plugins                  map[string]any `yaml:"plugins,omitempty"`
}

type extender struct {
	URLPrefix        string    `yaml:"urlPrefix"`
	FilterVerb       string    `yaml:"filterVerb,omitempty"`
	PreemptVerb      string    `yaml:"preemptVerb,omitempty"`
	PrioritizeVerb   string    `yaml:"prioritizeVerb,omitempty"`
	Weight           int64     `yaml:"weight,omitempty"`
	BindVerb         string    `yaml:"bindVerb,omitempty"`
	ManagedResources []named   `yaml:"managedResources,omitempty"`
	Ignorable        *bool     `yaml:"ignorable,omitempty"`
	NodeCacheCapable bool      `yaml:"nodeCacheCapable"`
	HTTPTimeout      string    `yaml:"httpTimeout,omitempty"`
	EnableHTTPS      bool      `yaml:"enableHTTPS"`
	TLSConfig        tlsConfig `yaml:"tlsConfig"`
}

type tlsConfig struct {
	CAFile     string `yaml:"caFile"`
	CertFile   string `yaml:"certFile"`
	KeyFile    string `yaml:"keyFile"`
	ServerName string `yaml:"serverName,omitempty"`
}

type named struct {
	Name string `yaml:"name"`
}

type fitConfig struct {
	Name string `yaml:"name"`
	Args struct {
		ScoringStrategy struct {
			Type      string     `yaml:"type"`
			Resources []weighted `yaml:"resources"`
		} `yaml:"scoringStrategy"`
	} `yaml:"args"`
}

type weighted struct {
	Name   corev1.ResourceName `yaml:"name"`
	Weight int                 `yaml:"weight"`
}

type pluginSet struct {
	Disabled []named `yaml:"disabled"`
}

// memberProfile filters as model does. It takes the smallest sample, 100 nodes, and scores none: Muster has chosen the host already.
// Nor does it look for victims, which copies every node for each pod that waits: Muster preempts for whole gangs.
func (o Options) memberProfile(model profile) profile {
	plugins := map[string]any{}
	maps.Copy(plugins, model.Plugins)
	none := pluginSet{Disabled: []named{{"*"}}}
	plugins["preScore"], plugins["score"] = none, none
	plugins["postFilter"] = pluginSet{Disabled: []named{{"DefaultPreemption"}}}
	return profile{SchedulerName: o.profileName(), PercentageOfNodesToScore: 1, PluginConfig: model.PluginConfig, Plugins: plugins}
}

// routedProfile has the stock plugins, but fills nodes where they would spread. Its score keeps its stock weight, so
// a pod's own preferences still win. CPU and memory break ties, and pack the pods that have only claims.
func (o Options) routedProfile(model profile) profile {
	var fit fitConfig
	fit.Name, fit.Args.ScoringStrategy.Type = "NodeResourcesFit", "MostAllocated"
	resources := &fit.Args.ScoringStrategy.Resources
	for _, name := range o.GPUs {
		*resources = append(*resources, weighted{name, 100})
	}
	*resources = append(*resources, weighted{corev1.ResourceCPU, 1}, weighted{corev1.ResourceMemory, 1})
	plugins := map[string]any{"multiPoint": pluginSet{Disabled: []named{{"NodeResourcesBalancedAllocation"}}}}
	if sort, ok := model.Plugins["queueSort"]; ok {
		plugins["queueSort"] = sort
	}
	return profile{SchedulerName: gang.RoutedProfile(o.profileName()), PercentageOfNodesToScore: 100, PluginConfig: []any{fit}, Plugins: plugins}
}

// entry is what all of Muster's extender entries share.
func (o Options) entry() extender {
	return extender{
		URLPrefix:        strings.TrimSuffix(o.URL, "/") + "/v1",
		NodeCacheCapable: true,
		EnableHTTPS:      true,
		TLSConfig:        tlsConfig{CAFile: o.CAFile, CertFile: o.CertFile, KeyFile: o.KeyFile, ServerName: o.ServerName},
	}
}

// binder is the entry that binds members, which must never be ignored.
func (o Options) binder() extender {
	e := o.entry()
	e.PreemptVerb, e.BindVerb, e.ManagedResources, e.HTTPTimeout = "preempt", "bind", []named{{string(gang.Marker)}}, bindTimeout
	return e
}

// filter is the entry that sees every pod, and so must be ignorable.
func (o Options) filter() extender {
	e := o.entry()
	e.PreemptVerb, e.FilterVerb, e.Ignorable, e.HTTPTimeout = "preempt", "filter", new(true), filterTimeout
	return e
}

// packer is the entry that packs unlabelled GPU pods in the cluster's own scheduler, whose profile has to go on
// spreading all other pods. Weight 1 outweighs that spreading, and is less than that of a pod's own preferences.
// kube-scheduler lets only one entry name a resource, so the GPUs of other extenders are left out.
func (o Options) packer(others []schedulerv1.Extender) extender {
	e := o.entry()
	e.PrioritizeVerb, e.Weight, e.Ignorable, e.HTTPTimeout = "prioritize", 1, new(true), scoreTimeout
	for _, name := range sets.List(sets.New(o.GPUs...)) {
		taken := slices.ContainsFunc(others, func(other schedulerv1.Extender) bool { return manages(other, name) })
		if isExtended := strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix); isExtended && !taken {
			e.ManagedResources = append(e.ManagedResources, named{string(name)})
		}
	}
	return e
}

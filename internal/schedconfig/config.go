// Package schedconfig writes the KubeSchedulerConfiguration that registers
// Muster with a stock kube-scheduler, or adds Muster to an existing one.
package schedconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/gang"
)

const (
	apiVersion       = "kubescheduler.config.k8s.io/v1"
	kind             = "KubeSchedulerConfiguration"
	defaultScheduler = "default-scheduler"

	// bindTimeout has to outlast a whole gang's way through kube-scheduler, which for the largest takes
	// minutes. The barrier ends a wait that leads nowhere, and HTTP/2's pings end one on a frozen Muster.
	bindTimeout = "10m"
	// filterTimeout is what a hung Muster costs each pod of a shared scheduler.
	filterTimeout = "2s"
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
	// Bundled is for a kube-scheduler that runs beside the cluster's own and
	// schedules members only. It takes the Lease muster-scheduler.
	Bundled bool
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

type pluginSet struct {
	Disabled []named `yaml:"disabled"`
}

// memberProfile filters as model does. It takes the smallest sample, 100 nodes, and scores none: Muster has chosen the host already.
func (o Options) memberProfile(model profile) profile {
	plugins := map[string]any{}
	maps.Copy(plugins, model.Plugins)
	none := pluginSet{Disabled: []named{{"*"}}}
	plugins["preScore"], plugins["score"] = none, none
	return profile{SchedulerName: o.profileName(), PercentageOfNodesToScore: 1, PluginConfig: model.PluginConfig, Plugins: plugins}
}

// extenders returns the entry that binds members, which must never be ignored,
// and for a shared scheduler the one that sees every pod, which must be.
func (o Options) extenders() []extender {
	binder := extender{
		URLPrefix:        strings.TrimSuffix(o.URL, "/") + "/v1",
		PreemptVerb:      "preempt",
		NodeCacheCapable: true,
		EnableHTTPS:      true,
		TLSConfig:        tlsConfig{CAFile: o.CAFile, CertFile: o.CertFile, KeyFile: o.KeyFile, ServerName: o.ServerName},
	}
	filter := binder
	filter.FilterVerb, filter.Ignorable, filter.HTTPTimeout = "filter", new(true), filterTimeout
	binder.BindVerb, binder.ManagedResources, binder.HTTPTimeout = "bind", []named{{string(gang.Marker)}}, bindTimeout
	if o.Bundled {
		binder.FilterVerb = "filter"
		return []extender{binder}
	}
	return []extender{binder, filter}
}

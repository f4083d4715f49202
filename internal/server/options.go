package server

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/muster/muster/certs"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/webhook"
)

// Options are the flags of muster serve.
type Options struct {
	// Clock times gangs. Leases and the bind barrier use real time.
	Clock clock.WithTicker

	kubeconfig string
	qps        float32
	burst      int
	log        zap.Options

	webhookAddress, extenderAddress, metricsAddress, healthAddress, pprofAddress string
	metricsSecure                                                                bool
	certDir, extenderCertDir, clientCAFile, schedulerClient                      string

	leaderElect                      bool
	leaseNamespace, advertiseAddress string
	shutdownDelay                    time.Duration

	admission      webhook.Options
	preferTopology []string
	queue          queue.Config
	health         health.Rules
	settings       lifecycle.Settings
	barrierTimeout time.Duration
	autoscaler     bool
}

// NewOptions gives options that AddFlags completes with their defaults.
func NewOptions() *Options {
	return &Options{Clock: clock.RealClock{}, admission: webhook.DefaultOptions(), queue: queue.DefaultConfig(), health: health.DefaultRules()}
}

// AddFlags declares every flag.
func (o *Options) AddFlags(f *pflag.FlagSet) {
	f.StringVar(&o.kubeconfig, "kubeconfig", "", "Path of a kubeconfig. The default is $KUBECONFIG, ~/.kube/config, or the pod's service account.")
	f.Float32Var(&o.qps, "kube-api-qps", 2000, "Requests a second to the API server.")
	f.IntVar(&o.burst, "kube-api-burst", 4000, "Burst of requests to the API server.")

	f.StringVar(&o.webhookAddress, "webhook-bind-address", ":9443", "Address of the admission webhooks.")
	f.StringVar(&o.extenderAddress, "extender-bind-address", ":9444", "Address of the scheduler extender.")
	f.StringVar(&o.metricsAddress, "metrics-bind-address", ":8443", `Address of /metrics, or "0" for none.`)
	f.BoolVar(&o.metricsSecure, "metrics-secure", true, "Serve metrics over HTTPS, to clients that may get /metrics.")
	f.StringVar(&o.healthAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz.")
	f.StringVar(&o.pprofAddress, "pprof-bind-address", "", "Address of Go's profiler, which has no authentication. The default is none.")
	f.StringVar(&o.certDir, "cert-dir", "/etc/muster/tls", "Directory of tls.crt, tls.key and ca.crt, which are reloaded as they change.")
	f.StringVar(&o.extenderCertDir, "extender-cert-dir", "", "The same for the extender, if it has a certificate of its own.")
	f.StringVar(&o.clientCAFile, "client-ca-file", "", "CA of the scheduler's client certificate. The default is the extender's ca.crt.")
	f.StringVar(&o.schedulerClient, "scheduler-client-name", certs.SchedulerName, "Common name of the scheduler's client certificate.")

	f.BoolVar(&o.leaderElect, "leader-elect", false, "Elect a leader. Required with more than one replica.")
	f.StringVar(&o.leaseNamespace, "leader-elect-namespace", "", "Namespace of Muster's Lease, the bundled scheduler's, and the teams. The default is the pod's.")
	f.StringVar(&o.advertiseAddress, "advertise-address", "", "IP at which other replicas reach this one's extender. Required with --leader-elect.")
	f.DurationVar(&o.shutdownDelay, "shutdown-delay", 0, "How long to go on serving as a follower after SIGTERM.")

	f.StringVar(&o.admission.SchedulerName, "scheduler-name", o.admission.SchedulerName, "Scheduler profile that members are given.")
	f.Var(&o.admission.Ports, "host-port-range", "Host ports to give to members.")
	f.StringVar(&o.admission.ClusterDomain, "cluster-domain", o.admission.ClusterDomain, "DNS domain of the cluster.")
	f.Var(&gang.GPUFlag{Names: &o.admission.Defaults.GPUResources}, "gpu-resources", "Resources that count as GPUs.")
	f.StringSliceVar(&o.preferTopology, "prefer-topology", nil, "Node labels, widest first, for gangs that name none.")
	o.queue.AddFlags(f)
	f.Var(&o.health, "node-health", "What a signal on a node leads to, as CONDITION:ACTION or LABEL=VALUE:ACTION. The action is ignore, avoid, place-nothing or leave. Repeatable.")
	f.BoolVar(&o.autoscaler, "autoscaler", true, "Show gangs that lack room as Unschedulable, so that an autoscaler adds nodes.")

	for _, limit := range o.limits() {
		f.DurationVar(limit.value, limit.flag, limit.standard, limit.usage)
	}
	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	o.log.BindFlags(logFlags)
	f.AddGoFlagSet(logFlags)
}

// limit is a duration that must be positive.
type limit struct {
	value    *time.Duration
	flag     string
	standard time.Duration
	usage    string
}

func (o *Options) limits() []limit {
	s := &o.settings
	return []limit{
		{&o.barrierTimeout, "barrier-timeout", 10 * time.Second, "How long the bind barrier waits for one more member before it releases all."},
		{&s.BindTimeout, "bind-timeout", time.Minute, "How long a gang may be partly bound before it is taken down, for each 1,024 members."},
		{&s.StartTimeout, "start-timeout", 15 * time.Minute, "How long a bound member may make no progress towards running, as in an image pull."},
		{&s.ReplaceTimeout, "replace-timeout", 5 * time.Minute, "How long room is kept for pods that have yet to be created."},
		{&s.NodeTimeout, "node-timeout", time.Minute, "How long a node is not ready before its members are lost."},
		{&s.TerminationTimeout, "termination-timeout", 2 * time.Minute, "How long a pod that does not terminate holds up its gang."},
		{&s.RestartDelay, "restart-delay", time.Second, "Delay before a first restart. It doubles with each short attempt, up to 5m."},
		{&s.AutoscalerDelay, "autoscaler-delay", 10 * time.Second, "How long a gang lacks room before --autoscaler shows it."},
	}
}

// complete checks the flags, and derives what follows from them.
func (o *Options) complete() error {
	var problems []error
	refuse := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	for _, limit := range o.limits() {
		if *limit.value <= 0 {
			refuse("--%s must be positive, not %s", limit.flag, *limit.value)
		}
	}
	if o.qps <= 0 || o.burst <= 0 {
		refuse("--kube-api-qps and --kube-api-burst must be positive")
	}
	if o.leaderElect && net.ParseIP(o.advertiseAddress) == nil {
		refuse("--leader-elect needs --advertise-address to be this replica's IP, not %q", o.advertiseAddress)
	}
	if why := validation.IsDNS1123Subdomain(o.admission.ClusterDomain); len(why) > 0 {
		refuse("--cluster-domain %q: %s", o.admission.ClusterDomain, why[0])
	}
	for _, label := range o.preferTopology {
		if why := validation.IsQualifiedName(label); len(why) > 0 {
			refuse("--prefer-topology %q: %s", label, why[0])
		}
	}
	o.queue.GPUs, o.settings.ClusterDomain = o.admission.Defaults.GPUResources, o.admission.ClusterDomain
	o.settings.GPUs = o.queue.GPUs
	if !o.autoscaler {
		o.settings.AutoscalerDelay = 0
	}
	return errors.Join(append(problems, o.queue.Validate())...)
}

// Package server puts the webhook, the extender and the controller into one
// process, and starts and stops them in the right order.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/muster/muster/certs"
	"github.com/muster/muster/controller"
	"github.com/muster/muster/extender"
	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/webhook"
)

// process is one replica.
type process struct {
	*Options
	log logr.Logger
	// extenderCerts may be the same as certs.
	certs, extenderCerts *certs.Store
	manager              manager.Manager
	controller           *controller.Controller
	extender             *extender.Extender
	webhooks             ctrlwebhook.Server
	heartbeat            *heartbeat
	// election is nil for a replica that is alone.
	election *election
	serving  atomic.Bool
}

// Run serves until ctx ends.
func Run(ctx context.Context, o *Options) error {
	if err := o.complete(); err != nil {
		return err
	}
	p := &process{Options: o, log: zap.New(zap.UseFlagOptions(&o.log))}
	ctrllog.SetLogger(p.log)
	klog.SetLogger(p.log)
	if err := p.assemble(); err != nil {
		return err
	}
	p.log.Info("Starting", "version", version.String())
	metrics.WatchCertificate(func() time.Time {
		return slices.MinFunc([]time.Time{p.certs.Expiry(), p.extenderCerts.Expiry()}, time.Time.Compare)
	})
	metrics.BuildInfo.WithLabelValues(version.String()).Set(1)

	// What every replica does outlives ctx, so that a leader can step down and serve on as a follower.
	alive, exit := context.WithCancel(context.WithoutCancel(ctx))
	group, alive := errgroup.WithContext(alive)
	group.Go(func() error { return p.manager.Start(alive) })
	for _, store := range slices.Compact([]*certs.Store{p.certs, p.extenderCerts}) {
		group.Go(func() error { store.Start(alive); return nil })
	}
	group.Go(func() error { p.heartbeat.watch(alive); return nil })
	group.Go(func() error { p.controller.Watch(alive); return nil })
	group.Go(func() error {
		defer exit()
		wanted, stop := context.WithCancel(alive)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		return p.serve(wanted, alive, group)
	})
	return group.Wait()
}

// serve opens the webhook's and the extender's ports only once the caches are full.
func (p *process) serve(wanted, alive context.Context, group *errgroup.Group) error {
	if !p.controller.WaitForCaches(wanted) {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(alive, "tcp", p.extenderAddress)
	if err != nil {
		return fmt.Errorf("--extender-bind-address: %w", err)
	}
	group.Go(func() error {
		return serveExtender(alive, listener, p.extenderCerts.ExtenderConfig(p.schedulerClient), p.extender.Handler(), p.log.WithName("extender"))
	})
	group.Go(func() error { return p.webhooks.Start(alive) })
	p.serving.Store(true)

	if p.election == nil {
		p.controller.Lead(alive, wanted.Done())
	} else if err := p.election.run(wanted, p.controller.Lead); err != nil {
		return err
	}
	select {
	case <-alive.Done():
	case <-time.After(p.shutdownDelay):
	}
	return nil
}

func (p *process) loadCertificates() (err error) {
	if p.certs, err = certs.Load(p.certDir, p.clientCAFile); err != nil {
		return fmt.Errorf("--cert-dir: %w", err)
	}
	if p.extenderCerts = p.certs; p.extenderCertDir == "" {
		return nil
	}
	if p.extenderCerts, err = certs.Load(p.extenderCertDir, p.clientCAFile); err != nil {
		return fmt.Errorf("--extender-cert-dir: %w", err)
	}
	return nil
}

func (p *process) assemble() (err error) {
	if err := p.loadCertificates(); err != nil {
		return err
	}
	config, namespace, err := p.connect()
	if err != nil {
		return err
	}
	outages := &outages{}
	config.Wrap(outages.wrap)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	custom, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	wall, pods := clock.RealClock{}, func(namespace string) binder.Pods { return client.CoreV1().Pods(namespace) }
	p.controller = controller.New(controller.Options{
		Client: client, Dynamic: custom, Namespace: cmp.Or(p.leaseNamespace, namespace), Clock: p.Clock, Log: p.log.WithName("controller"), Settings: p.settings, Defaults: p.admission.Defaults,
		Health: p.health,
		Scheduling: scheduler.Config{
			Queue: p.queue, PreferTopology: p.preferTopology, BarrierTimeout: p.barrierTimeout,
			Cache: cache.New(p.queue.GPUs, p.Clock), Writer: binder.NewWriter(pods, wall, p.log.WithName("binder")),
			LastOutage: outages.last, Clock: p.Clock, WallClock: wall, Log: p.log.WithName("scheduler"),
		},
	})
	p.extender = &extender.Extender{Scheduler: p.controller.Scheduler}
	if p.leaderElect {
		// A client of its own keeps the lease from queueing behind a large gang's writes.
		leases, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		if p.election, err = newElection(leases.CoordinationV1(), cmp.Or(p.leaseNamespace, namespace), p.advertiseAddress, p.extenderAddress); err != nil {
			return err
		}
		p.extender.Relay = extender.NewRelay(p.election, p.extenderCerts.PeerConfig())
	}
	p.admission.ReadWorkload, p.admission.Shortfalls, p.admission.NamespaceLabels = p.controller.ReadWorkload, p.controller.Shortfalls, p.controller.NamespaceLabels
	p.admission.Cluster = &webhook.Cluster{
		Priority: p.controller.Priority, HoldsRoom: p.controller.HoldsRoom,
		IsMember: p.controller.IsMember, StartsAtOnce: p.controller.StartsAtOnce, StrictMesh: p.controller.StrictMesh,
		Review: func(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
			review, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
			return err == nil && review.Status.Allowed, err
		},
	}
	p.heartbeat = &heartbeat{client: client, namespace: cmp.Or(p.leaseNamespace, namespace), clock: clock.RealClock{}}
	p.admission.BundledSchedulerIsAlive = p.heartbeat.isAlive
	if p.webhooks, err = newWebhookServer(p.webhookAddress, p.certs, p.admission); err != nil {
		return err
	}
	return p.newManager(config)
}

func (p *process) connect() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = p.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	if config, err = loader.ClientConfig(); err != nil {
		return nil, "", fmt.Errorf("finding the cluster: %w", err)
	}
	config.QPS, config.Burst = p.qps, p.burst
	// The API server takes the field manager from the user agent.
	config.UserAgent = gang.Manager + "/" + version.String()
	config.ContentType = runtime.ContentTypeProtobuf
	// As in Kubernetes' own controllers. The API server would compress each event of a watch by itself.
	config.DisableCompression = true
	namespace, _, err = loader.Namespace()
	return config, namespace, err
}

// newManager sets up the servers that answer from the start: probes, metrics and the profiler.
func (p *process) newManager(config *rest.Config) (err error) {
	serving := metricsserver.Options{BindAddress: p.metricsAddress, SecureServing: p.metricsSecure, TLSOpts: useCertificate(p.certs)}
	if p.metricsSecure {
		serving.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	p.manager, err = manager.New(config, manager.Options{
		Logger: p.log, Metrics: serving, HealthProbeBindAddress: p.healthAddress, PprofBindAddress: p.pprofAddress,
	})
	if err != nil {
		return err
	}
	return errors.Join(
		p.manager.AddHealthzCheck("ping", healthz.Ping),
		p.manager.AddReadyzCheck("caches", func(*http.Request) error {
			if !p.serving.Load() {
				return errors.New("the caches are not full yet")
			}
			return nil
		}),
		p.manager.AddReadyzCheck("webhook", p.webhooks.StartedChecker()),
	)
}

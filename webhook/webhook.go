// Package webhook is Muster at admission. It checks and wires member pods,
// refuses workloads that could never make a whole gang, and routes other GPU
// pods to the bundled scheduler.
//
// It writes nothing, so any replica may answer, and a dry run or a create that
// fails later leaves nothing behind.
package webhook

import (
	"context"
	"errors"
	"fmt"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/json"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
)

// The routes that the webhook configurations name.
const (
	PathMutatePod         = "/mutate-pod"
	PathMutateSweep       = "/mutate-sweep"
	PathRoutePod          = "/route-pod"
	PathValidateBinding   = "/validate-binding"
	PathValidateOverrides = "/validate-overrides"
	PathValidateTeams     = "/validate-teams"
	PathValidateWorkload  = "/validate-workload"
)

// Options are the server's settings that admission depends on.
type Options struct {
	SchedulerName string
	Ports         wire.PortRange
	Defaults      gang.Defaults
	ClusterDomain string
	// NamespaceLabels, if set, is asked for the Pod Security level when a template needs host ports.
	NamespaceLabels func(name string) map[string]string
	// ReadWorkload is asked for the workload of a pod that cannot tell its own gang. A workload that does not exist is empty.
	ReadWorkload func(ctx context.Context, k *workload.Kind, namespace, name string) (workload.Object, error)
	// Membership is nil where no pod has one. The server makes it of ReadWorkload for each request.
	Membership func(*corev1.Pod) (*gang.Membership, error)
	// Cluster is nil for a file.
	Cluster *Cluster
	// dryRun is set for each request.
	dryRun bool
	// Shortfalls, if set, says which guarantees the cluster is too small for.
	Shortfalls func(*teams.Config) []string
	// BundledSchedulerIsAlive must not block. Without it no pod is routed.
	BundledSchedulerIsAlive func() bool
}

// DefaultOptions are those of a server that is given no flags.
func DefaultOptions() Options {
	return Options{
		SchedulerName: "muster",
		Ports:         wire.DefaultPortRange(),
		Defaults:      gang.Defaults{GPUResources: gang.DefaultGPUs()},
		ClusterDomain: "cluster.local",
	}
}

// Verdict is the answer to one object.
type Verdict struct {
	// Refusal is nil when the object is admitted.
	Refusal  error
	Warnings []string
	Patch    []jsonpatch.Operation
}

// Register adds the routes.
func Register(server webhook.Server, o Options) {
	server.Register(PathMutatePod, newRoute(PathMutatePod, o.reviewPod))
	server.Register(PathMutateSweep, newRoute(PathMutateSweep, reviewSweep))
	server.Register(PathRoutePod, newRoute(PathRoutePod, o.reviewUnlabelledPod))
	server.Register(PathValidateBinding, newRoute(PathValidateBinding, o.reviewBinding))
	server.Register(PathValidateOverrides, newRoute(PathValidateOverrides, o.reviewOverrides))
	server.Register(PathValidateTeams, newRoute(PathValidateTeams, o.reviewTeams))
	server.Register(PathValidateWorkload, newRoute(PathValidateWorkload, o.reviewWorkload))
}

// The reviewers admit whatever they were not meant for, so that too wide a
// webhook configuration harms nothing. Their errors are for malformed requests.

func (o Options) reviewPod(ctx context.Context, request *admissionv1.AdmissionRequest) (Verdict, error) {
	if !creates(request, corev1.SchemeGroupVersion.WithKind("Pod")) {
		return Verdict{}, nil
	}
	if o.ReadWorkload != nil {
		o.Membership = func(pod *corev1.Pod) (*gang.Membership, error) {
			return workload.MembershipOf(pod, func(k *workload.Kind, name string) (workload.Object, error) {
				return o.ReadWorkload(ctx, k, request.Namespace, name)
			})
		}
	}
	o.dryRun = ptr.Deref(request.DryRun, false)
	return o.MutatePod(request.Namespace, request.Object.Raw)
}

func readWorkload(request *admissionv1.AdmissionRequest, raw []byte) (*workload.Workload, error) {
	object := workload.New(schema.GroupVersionKind(request.Kind))
	err := decode(raw, object)
	if err != nil {
		return nil, err
	}
	w := workload.Of(object)
	if w == nil {
		return nil, errors.New("the object is not of the request's kind")
	}
	w.Meta.Namespace = request.Namespace
	return w, nil
}

// readVersions gives no workload for a request of another kind, and no old one for a create.
func readVersions(request *admissionv1.AdmissionRequest) (w, old *workload.Workload, err error) {
	kind := schema.GroupVersionKind(request.Kind)
	updates := request.Operation == admissionv1.Update && request.SubResource == ""
	if workload.New(kind) == nil || !updates && !creates(request, kind) {
		return nil, nil, nil
	}
	if w, err = readWorkload(request, request.Object.Raw); err == nil && updates {
		old, err = readWorkload(request, request.OldObject.Raw)
	}
	if err != nil {
		return nil, nil, err
	}
	return w, old, nil
}

func (o Options) reviewWorkload(_ context.Context, request *admissionv1.AdmissionRequest) (Verdict, error) {
	w, old, err := readVersions(request)
	if w == nil {
		return Verdict{}, err
	}
	return o.ValidateWorkload(w, old), nil
}

func creates(request *admissionv1.AdmissionRequest, kind schema.GroupVersionKind) bool {
	return request.Operation == admissionv1.Create && request.SubResource == "" && schema.GroupVersionKind(request.Kind) == kind
}

func decode(raw []byte, into runtime.Object) error {
	if len(raw) == 0 {
		return errors.New("the request has no object")
	}
	if err := json.UnmarshalCaseSensitivePreserveInts(raw, into); err != nil {
		return fmt.Errorf("reading the object: %w", err)
	}
	return nil
}

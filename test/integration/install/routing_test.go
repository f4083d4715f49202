package install

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/rendered"
)

const routed, stock = "muster-gpu", corev1.DefaultSchedulerName

// The stages stop parts of the install, and the last ends routing, so they share a cluster of their own, in order.
func TestRouting(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{ManifestFlags: []string{"--set=webhook.excludedNamespaces={kube-public}"}})
	for _, stage := range []struct {
		name string
		run  func(*clustertest.Scope)
	}{
		{"only GPU pods reach the webhook", routeOnlyGPUPods},
		{"pods run while Muster is frozen", func(s *clustertest.Scope) {
			child := s.Muster.Replicas[0].Child()
			defer child.Signal(syscall.SIGCONT)
			runPodsDespite(s, func() { child.Signal(syscall.SIGSTOP) })
		}},
		{"pods run while Muster is down", func(s *clustertest.Scope) { runPodsDespite(s, s.Muster.Kill) }},
		{"nothing is routed while the scheduler is down", routeOnlyToALiveScheduler},
		{"the uninstall hook stops it, and hands Jobs back", runUninstallHook},
	} {
		t.Run(stage.name, func(t *testing.T) {
			s := clustertest.SerialIn(t, c).WithNodes(1)
			s.Eventually(goesTo(s, s.Pod("probe").GPUs(1), routed))
			stage.run(s)
		})
	}
}

// goesTo is a check that a pod would be admitted for a scheduler.
func goesTo(s *clustertest.Scope, b cluster.PodBuilder, scheduler string) func() error {
	return func() error {
		pod := b.Pod()
		if err := s.Objects.Create(s.T.Context(), pod, client.DryRunAll); err != nil || pod.Spec.SchedulerName == scheduler {
			return err
		}
		return fmt.Errorf("the pod goes to %s, want %s", pod.Spec.SchedulerName, scheduler)
	}
}

func routeOnlyGPUPods(s *clustertest.Scope) {
	plain := s.Pod("p")
	gpu := plain.GPUs(1)
	in := func(namespace string) cluster.PodBuilder {
		return gpu.Edit(func(p *corev1.Pod) {
			// Muster's namespace enforces the restricted Pod Security Standard.
			p.Namespace, p.Spec.Containers[0].SecurityContext = namespace, &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), RunAsNonRoot: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}
		})
	}
	ownedBy := func(kind string) cluster.PodBuilder {
		return gpu.Edit(func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "o", UID: "u", Controller: new(true)}}
		})
	}
	calls := func() float64 {
		return must(s.Muster.Replicas[0].Metrics(s.T.Context())).Sum("muster_admissions_total", "webhook", "route-pod")
	}
	before := calls()
	for what, c := range map[string]struct {
		pod       cluster.PodBuilder
		scheduler string
	}{
		"no resources":          {plain, stock},
		"only CPUs":             {plain.Request(corev1.ResourceCPU, "1"), stock},
		"zero GPUs":             {plain.GPUs(0), stock},
		"another device":        {plain.Request("example.com/fuse", "1"), stock},
		"a node name":           {gpu.On(s.Nodes[0]), stock},
		"a DaemonSet's":         {ownedBy("DaemonSet"), stock},
		"in kube-system":        {in(metav1.NamespaceSystem), stock},
		"in Muster's namespace": {in(cluster.Namespace), stock},
		"an excluded namespace": {in(metav1.NamespacePublic), stock},
		"another scheduler's":   {gpu.Edit(func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" }), "volcano"},
		"a member":              {gpu.Gang("g").Set("size", "1"), "muster"},
	} {
		expect(s.T, what, goesTo(s, c.pod, c.scheduler)(), allowed)
	}
	s.Equal("calls for pods that are not routed", calls()-before, 0.0)

	for _, pod := range []cluster.PodBuilder{
		ownedBy("ReplicaSet"),
		plain.Request("amd.com/gpu", "1"),
		plain.Request("deviceclass.resource.kubernetes.io/gpu.example.com", "1"),
		plain.Init("warm-up").Edit(func(p *corev1.Pod) { p.Spec.InitContainers[0].Resources = gpu.Pod().Spec.Containers[0].Resources }),
		plain.Edit(func(p *corev1.Pod) {
			p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
		}),
	} {
		s.Eventually(goesTo(s, pod, routed))
	}

	// Routing changes one field, and the pod then runs as any other.
	unrouted, pod := gpu.Edit(func(p *corev1.Pod) { p.Spec.SchedulerName = routed }).Pod(), gpu.Pod()
	for _, p := range []*corev1.Pod{unrouted, pod} {
		p.Spec.AutomountServiceAccountToken = new(false) // Its volume has a random name.
	}
	s.Must(s.Objects.Create(s.T.Context(), unrouted, client.DryRunAll))
	s.Create(pod)
	s.Equal("the routed pod", []any{pod.Labels, pod.Annotations, pod.Spec}, []any{unrouted.Labels, unrouted.Annotations, unrouted.Spec})
	s.WaitPod(pod.Name, clustertest.Running)
}

// runPodsDespite has one pod that was routed before an outage, and two that are created during it.
func runPodsDespite(s *clustertest.Scope, outage func()) {
	earlier := s.Pod("earlier").GPUs(1).Edit(func(p *corev1.Pod) {
		p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
	}).Pod()
	s.Create(earlier)
	outage()
	s.Patch(earlier, func() { earlier.Spec.SchedulingGates = nil })
	s.Create(s.Pod("gpu").GPUs(1).Pod(), s.Pod("cpu").Pod())
	for name, scheduler := range map[string]string{"earlier": routed, "gpu": stock, "cpu": stock} {
		s.Equal("the scheduler of "+name, s.WaitPod(name, clustertest.Running).Spec.SchedulerName, scheduler)
	}
}

// A scheduler that is killed does not release its Lease, so this waits for the Lease to run out.
func routeOnlyToALiveScheduler(s *clustertest.Scope) {
	s.MusterScheduler.Kill()
	defer func() { s.Must(s.MusterScheduler.Start(context.Background())) }()
	s.Eventually(goesTo(s, s.Pod("probe").GPUs(1), stock))
	s.Create(s.Pod("notebook").GPUs(1).Pod())
	s.WaitPod("notebook", clustertest.Running)
}

func runUninstallHook(s *clustertest.Scope) {
	s.Create(s.Pod("running").GPUs(8).Pod())
	s.WaitPod("running", clustertest.Running)
	s.Create(s.Pod("bare").GPUs(1).Pod(), s.Pod("owned").GPUs(1).StatefulSet(1))
	s.WaitPod("owned-0", clustertest.Exists)

	finish := jobsAtUninstall(s)
	hook := uninstallHook(s)
	var out string
	s.Eventually(func() error { // Its rights reach the API server's cache a moment after they are made.
		text, err := hook().CombinedOutput()
		if out = string(text); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
	_, list, _ := strings.Cut(out, "once it is gone:\n")
	s.Equal("the pods named", list, fmt.Sprintf("  %[1]s/bare: delete it and create it again\n  %[1]s/owned-0: delete it, for StatefulSet owned to replace\n", s.Namespace))
	s.Must(goesTo(s, s.Pod("probe").GPUs(1), stock)())
	if again := string(must(hook().CombinedOutput())); !strings.Contains(again, "off already") || !strings.HasSuffix(again, list) {
		s.T.Errorf("a second run says: %s", again)
	}
	finish()
}

// uninstallHook creates the rights of the chart's hook, and gives the command of its Job, which has only those and Muster's own.
func uninstallHook(s *clustertest.Scope) func() *exec.Cmd {
	chart := must(loader.LoadDir("../../../manifests/chart"))
	files := must(engine.Render(chart, must(util.ToRenderValues(chart, nil, common.ReleaseOptions{Namespace: cluster.Namespace}, nil))))
	var job batchv1.Job
	for _, object := range must(rendered.Decode([]byte(files["muster/templates/uninstall.yaml"]))) {
		if object.GetKind() == "Job" {
			s.Must(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &job, true))
		} else {
			s.Create(object)
		}
	}
	// The namespace enforces the restricted Pod Security Standard.
	spec := job.Spec.Template.Spec
	s.Eventually(func() error {
		return s.Objects.Create(s.T.Context(), &corev1.Pod{ObjectMeta: job.ObjectMeta, Spec: spec}, client.DryRunAll)
	})
	kubeconfig := s.Path("uninstall.kubeconfig")
	s.Must(controlplane.WriteKubeconfig(kubeconfig, must(s.ServiceAccount(s.T.Context(), cluster.Namespace, spec.ServiceAccountName))))
	return func() *exec.Cmd {
		return exec.CommandContext(s.T.Context(), s.Muster.Binary, append(spec.Containers[0].Args, "--kubeconfig="+kubeconfig)...)
	}
}

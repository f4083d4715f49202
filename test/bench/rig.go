package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/cluster/process"
)

const (
	// creators is how many pods are being created at any time.
	creators = 16
	patience = 10 * time.Minute
)

// rig is a cluster with one system. Its nodes have 8 GPUs and no kubelet.
type rig struct {
	*cluster.Cluster
	system system
	// namespace is where the work goes.
	namespace string
}

func newRig(ctx context.Context, s settings, system system, stockLimits bool) (_ *rig, err error) {
	plane := controlplane.Options{Version: s.kubernetes, NoNodeLifecycle: true, FastManager: !stockLimits, FastScheduler: !stockLimits}
	plane.SchedulerFlags = []string{"--authorization-always-allow-paths=/readyz,/debug/pprof/profile"}
	if system.native {
		plane.FeatureGates, plane.RuntimeConfig = "GenericWorkload=true", "scheduling.k8s.io/v1beta1=true"
	}
	c, err := cluster.Start(ctx, cluster.Options{
		ControlPlane: plane, NoKubelet: true, Direct: true, Replicas: s.replicas, PatientFilter: true,
		NoMuster: system.native, Binary: system.binary,
	})
	if err != nil {
		return nil, err
	}
	r := &rig{Cluster: c, system: system}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Stop())
		}
	}()
	if err := c.AddNodes(ctx, cluster.NewNode("node").GPUs(8).Nodes(s.nodes)...); err != nil {
		return nil, err
	}
	if err := r.enter(ctx, "warm"); err != nil {
		return nil, err
	}
	// The first gang opens connections and fills caches, in either system.
	_, err = r.submit(ctx, []batch{r.gang("warm", 8)})
	r.settle()
	return r, err
}

// enter moves on to a new namespace, once the cluster is at rest.
func (r *rig) enter(ctx context.Context, name string) error {
	r.namespace = strings.ToLower(name)
	if err := r.Objects.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}); err != nil {
		return err
	}
	r.settle()
	// No pod is admitted before this account exists.
	return process.Poll(ctx, patience, func(ctx context.Context) error {
		_, err := r.Client.CoreV1().ServiceAccounts(r.namespace).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (r *rig) String() string { return r.system.name }

// batch is pods, and the PodGroup that has to exist before them, if any.
type batch struct {
	group *schedulingv1beta1.PodGroup
	pods  []*corev1.Pod
}

// gang is pods that each take a whole node.
func (r *rig) gang(name string, size int) batch {
	pod := cluster.NewPod(r.namespace, name).GPUs(8)
	if r.Muster != nil {
		return batch{pods: pod.Gang(name).Set("size", strconv.Itoa(size)).Pods(size)}
	}
	group := &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name}}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: int32(size)}
	return batch{group, pod.Edit(func(p *corev1.Pod) { p.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &name} }).Pods(size)}
}

// timing is when the first create was sent, the last was answered, and the last pod was seen bound.
type timing struct {
	pods                  int
	began, created, bound time.Time
}

func (r *rig) submit(ctx context.Context, work []batch) (timing, error) {
	count := 0
	for _, b := range work {
		count += len(b.pods)
	}
	return r.timeBindings(ctx, count, func(ctx context.Context) error { return r.create(ctx, work) })
}

// timeBindings does something after which so many more pods of the namespace are bound.
func (r *rig) timeBindings(ctx context.Context, count int, cause func(context.Context) error) (t timing, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pods := r.Client.CoreV1().Pods(r.namespace)
	before, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return t, err
	}
	group, ctx := errgroup.WithContext(ctx)
	t.pods, t.began = count, time.Now()
	group.Go(func() error {
		defer func() { t.created = time.Now() }()
		return cause(ctx)
	})
	group.Go(func() error {
		defer func() { t.bound = time.Now() }()
		return awaitBound(ctx, pods, before.ResourceVersion, count)
	})
	err = group.Wait()
	return t, err
}

// awaitBound resumes its watch at once: a busy API server closes it, and a pause would be measured.
func awaitBound(ctx context.Context, pods corev1client.PodInterface, version string, left int) error {
	for left > 0 {
		bindings, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: version, FieldSelector: "spec.nodeName!="})
		if err != nil {
			return fmt.Errorf("%d pods were not bound: %w", left, err)
		}
		for event := range bindings.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				bindings.Stop()
				return fmt.Errorf("%d pods were not bound: %v", left, event.Object)
			}
			if version = pod.ResourceVersion; event.Type == watch.Added {
				left--
			}
			if left == 0 {
				break
			}
		}
		bindings.Stop()
	}
	return nil
}

func (r *rig) create(ctx context.Context, work []batch) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(creators)
	for _, b := range work {
		if b.group != nil {
			if _, err := r.Client.SchedulingV1beta1().PodGroups(r.namespace).Create(ctx, b.group, metav1.CreateOptions{}); err != nil {
				return errors.Join(group.Wait(), err)
			}
		}
		for _, pod := range b.pods {
			group.Go(func() error {
				_, err := r.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
				return err
			})
		}
	}
	return group.Wait()
}

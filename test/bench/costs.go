package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/process"
)

const (
	podsPerNode = 10
	serialPods  = 600
	idleGangs   = 1000
	idleTime    = 20 * time.Second
)

// step measures and prints a cost.
type step func(r *rig, ctx context.Context, s settings) error

// measureCosts runs Muster alone. The work grows with the nodes, so two runs show how the costs scale.
func measureCosts(ctx context.Context, s settings) error {
	if s.baseline != "" {
		return errors.New("-costs measures this checkout alone, and takes no -baseline")
	}
	if least := loneGangs*loneSize + serialPods/2; s.nodes < least {
		return fmt.Errorf("-costs needs at least %d nodes, and -nodes is %d", least, s.nodes)
	}
	fmt.Printf("%d nodes\n", s.nodes)
	if err := runSteps(ctx, s, (*rig).costOfGangs, (*rig).costOfCalls, (*rig).costOfPods, (*rig).costOfWaiting); err != nil {
		return err
	}
	return runSteps(ctx, s, (*rig).costOfLargest)
}

// runSteps fills one cluster step by step.
func runSteps(ctx context.Context, s settings, steps ...step) (err error) {
	r, err := newRig(ctx, s, checkout, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Stop()) }()
	for i, measure := range steps {
		if err := r.enter(ctx, fmt.Sprint("step-", i)); err != nil {
			return err
		}
		if err := measure(r, ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) scrape(ctx context.Context) (cluster.Metrics, error) {
	return r.Muster.Replicas[0].Metrics(ctx)
}

// costOfLargest starts a gang of the largest size there is on 5,000 nodes, and in proportion on fewer.
func (r *rig) costOfLargest(ctx context.Context, s settings) error {
	size := max(1, min(gang.MaxSize, gang.MaxSize*s.nodes/5000))
	cpu := r.cpuTimes()
	pods := cluster.NewPod(r.namespace, "largest").GPUs(4).Gang("largest").Set("size", strconv.Itoa(size)).Pods(size)
	times, err := r.submit(ctx, []batch{{pods: pods}})
	if err != nil {
		return err
	}
	m, err := r.scrape(ctx)
	fmt.Printf("one gang of %d, last create to last bind: %.1f s, %.0f MiB resident; CPU: %s\n", size,
		times.bound.Sub(times.created).Seconds(), m.Sum("process_resident_memory_bytes")/(1<<20), r.cpuTimes().since(cpu))
	return err
}

func (r *rig) costOfGangs(ctx context.Context, _ settings) error {
	wait, err := loneWait(ctx, r)
	if err != nil {
		return err
	}
	m, err := r.scrape(ctx)
	members := m.Sum("muster_bindings_total", "result", "bound")
	fmt.Printf("lone gang of 8, last create to last bind: %.0f ms\n", wait)
	fmt.Printf("pod writes for each of %.0f members: %.2f\n", members, 1+m.Sum("rest_client_requests_total", "method", "PATCH")/members)
	return err
}

// costOfCalls sends one pod at a time, so that a call seldom waits for a core. Half of the pods are members.
func (r *rig) costOfCalls(ctx context.Context, _ settings) error {
	before, err := r.scrape(ctx)
	for i := 0; i < serialPods && err == nil; i++ {
		work := r.gang(fmt.Sprint("single-", i), 1)
		if i%2 == 0 {
			work.pods = cluster.NewPod(r.namespace, fmt.Sprint("plain-", i)).Request(corev1.ResourceCPU, "100m").Pods(1)
		}
		_, err = r.submit(ctx, []batch{work})
	}
	if err != nil {
		return err
	}
	after, err := r.scrape(ctx)
	summary := func(histogram string, labels ...string) string {
		grew := func(series string, more ...string) float64 {
			return after.Sum(histogram+series, slices.Concat(labels, more)...) - before.Sum(histogram+series, slices.Concat(labels, more)...)
		}
		return fmt.Sprintf("%.2f ms on average, %.1f%% of %.0f within 2 ms", 1000*grew("_sum")/grew("_count"), 100*grew("_bucket", "le", "0.002")/grew("_count"), grew("_count"))
	}
	fmt.Printf("webhook: %s\nfilter: %s\n", summary("muster_admission_duration_seconds"), summary("muster_extender_request_duration_seconds", "verb", "filter"))
	return err
}

// costOfPods fills the cluster with pods that are born bound. One of each node's takes a GPU, so that no gang fits afterwards.
func (r *rig) costOfPods(ctx context.Context, s settings) error {
	var pods []*corev1.Pod
	for _, node := range cluster.NewNode("node").Nodes(s.nodes) {
		pod := cluster.NewPod(r.namespace, node.Name).On(node.Name).Request(corev1.ResourceCPU, "100m").Request(corev1.ResourceMemory, "64Mi")
		pods = append(append(pods, pod.Pods(podsPerNode-1)...), pod.Name(node.Name+"-gpu").GPUs(1).Pod())
	}
	if err := r.create(ctx, []batch{{pods: pods}}); err != nil {
		return err
	}
	r.settle()
	live, err := r.scrape(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := r.Muster.Restart(ctx); err != nil {
		return err
	}
	ready := time.Since(began)
	restarted, err := r.scrape(ctx)
	fmt.Printf("resident memory with %d pods: %.0f MiB; after a restart, ready in %.1f s: %.0f MiB\n", len(pods),
		live.Sum("process_resident_memory_bytes")/(1<<20), ready.Seconds(), restarted.Sum("process_resident_memory_bytes")/(1<<20))
	return err
}

func writes(m cluster.Metrics) float64 {
	return m.Sum("rest_client_requests_total") - m.Sum("rest_client_requests_total", "method", "GET")
}

func (r *rig) costOfWaiting(ctx context.Context, s settings) error {
	var work []batch
	for i := range idleGangs {
		work = append(work, r.gang(fmt.Sprintf("idle-%d", i), 2))
	}
	if err := r.create(ctx, work); err != nil {
		return err
	}
	var before cluster.Metrics
	err := process.Poll(ctx, patience, func(ctx context.Context) error {
		// This outlasts --autoscaler-delay.
		time.Sleep(12 * time.Second)
		now, err := r.scrape(ctx)
		settled := now.Sum("muster_gangs", "phase", "Queued") == idleGangs && writes(now) == writes(before)
		if before = now; err == nil && !settled {
			return errors.New("the queue has not come to rest")
		}
		return err
	})
	if err != nil {
		return err
	}
	cpu, profiled := r.cpuTimes(), r.profile(ctx, s.profiles, "idle")
	time.Sleep(idleTime)
	after, err := r.scrape(ctx)
	if err = errors.Join(err, profiled()); err != nil {
		return err
	}
	fmt.Printf("%d gangs idle for %s: %.0f API writes; CPU: %s\n", idleGangs, idleTime, writes(after)-writes(before), r.cpuTimes().since(cpu))
	return r.costOfAStart(ctx, s, after)
}

// costOfAStart adds the nodes for one gang of the queue.
func (r *rig) costOfAStart(ctx context.Context, s settings, before cluster.Metrics) error {
	cpu, began, profiled := r.cpuTimes(), time.Now(), r.profile(ctx, s.profiles, "start")
	if err := r.AddNodes(ctx, cluster.NewNode("new").GPUs(8).Nodes(2)...); err != nil {
		return err
	}
	err := process.Poll(ctx, patience, func(ctx context.Context) error {
		cm, err := r.Client.CoreV1().ConfigMaps(cluster.Namespace).Get(ctx, gang.OrderConfigMap, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if order, err := gang.DecodeOrder(cm.Data[gang.OrderKey]); err != nil || len(order.Waiting) != idleGangs-1 {
			return errors.Join(err, fmt.Errorf("%d gangs have a position", len(order.Waiting)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	shown := time.Since(began)
	time.Sleep(idleTime - shown)
	after, err := r.scrape(ctx)
	fmt.Printf("one of them starts: all positions true after %.1f s; in %s, %.0f API writes; CPU: %s\n", shown.Seconds(), idleTime, writes(after)-writes(before), r.cpuTimes().since(cpu))
	return errors.Join(err, profiled())
}

package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/test/cluster"
)

// trial is one row of the comparison.
type trial struct {
	name, title, unit string
	// stockLimits leaves the clients of kube-scheduler and kube-controller-manager at 50 and 20 requests a second.
	stockLimits bool
	// nodes is how many whole nodes its pods take, and keep until the cluster stops.
	nodes int
	run   func(context.Context, *rig) (float64, error)
}

const loneGangs, loneSize, unlabelledPods = 11, 8, 1000

func trials() []trial {
	limited := gangs("defaultLimits", "250 gangs of 8 at default limits", 250, 8)
	limited.stockLimits = true
	return []trial{
		{name: "loneWait", title: "wait of a lone gang of 8", unit: "ms", nodes: loneGangs * loneSize, run: loneWait},
		gangs("throughput", "250 gangs of 8", 250, 8),
		gangs("bigGang", "one gang of 1,024", 1, 1024),
		{name: "unlabelled", title: "1,000 unlabelled pods", unit: "pods/s", run: unlabelled(0)},
		{name: "unlabelledGPU", title: "1,000 unlabelled pods with a GPU", unit: "pods/s", nodes: unlabelledPods / 8, run: unlabelled(1)},
		limited,
		{name: "restart", title: "from a crash to 256 pods bound", unit: "s", stockLimits: true, nodes: restartSize, run: restart},
	}
}

// gangs is a trial of the rate at which so many gangs of one size are bound.
func gangs(name, title string, count, size int) trial {
	return trial{name: name, title: title, unit: "pods/s", nodes: count * size, run: func(ctx context.Context, r *rig) (float64, error) {
		var work []batch
		for i := range count {
			work = append(work, r.gang(fmt.Sprint("gang-", i), size))
		}
		return r.rate(ctx, work)
	}}
}

// nodesFor is the size of the smallest cluster that holds the trials. Those at default limits have one of their own.
func nodesFor(chosen []trial) int {
	byLimits := map[bool]int{}
	for _, t := range chosen {
		byLimits[t.stockLimits] += t.nodes
	}
	return max(1, byLimits[false], byLimits[true])
}

// loneWait is the median time from a gang's last create to its last bind, on a cluster that is otherwise at rest.
func loneWait(ctx context.Context, r *rig) (float64, error) {
	const rest = 200 * time.Millisecond
	var waits []float64
	for i := range loneGangs {
		time.Sleep(rest)
		times, err := r.submit(ctx, []batch{r.gang(fmt.Sprintf("lone-%d", i), loneSize)})
		if err != nil {
			return 0, err
		}
		waits = append(waits, float64(times.bound.Sub(times.created))/float64(time.Millisecond))
	}
	return median(waits), nil
}

func unlabelled(gpus int) func(context.Context, *rig) (float64, error) {
	return func(ctx context.Context, r *rig) (float64, error) {
		pod := cluster.NewPod(r.namespace, "plain").Request(corev1.ResourceCPU, "100m")
		if gpus > 0 {
			pod = pod.GPUs(gpus)
		}
		return r.rate(ctx, []batch{{pods: pod.Pods(unlabelledPods)}})
	}
}

// rate is the pods a second from the first create to the last bind.
func (r *rig) rate(ctx context.Context, work []batch) (float64, error) {
	times, err := r.submit(ctx, work)
	return float64(times.pods) / times.bound.Sub(times.began).Seconds(), err
}

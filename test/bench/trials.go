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
	// defaultLimits leaves kube-scheduler's client at 50 requests a second.
	defaultLimits bool
	run           func(context.Context, *rig) (float64, error)
}

func trials() []trial {
	gangs := func(prefix string, count, size int) func(context.Context, *rig) (float64, error) {
		return func(ctx context.Context, r *rig) (float64, error) {
			var work []batch
			for i := range count {
				work = append(work, r.gang(fmt.Sprintf("%s-%d", prefix, i), size))
			}
			return r.rate(ctx, work)
		}
	}
	return []trial{
		{name: "loneWait", title: "wait of a lone gang of 8", unit: "ms", run: loneWait},
		{name: "throughput", title: "250 gangs of 8", unit: "pods/s", run: gangs("many", 250, 8)},
		{name: "bigGang", title: "one gang of 1,024", unit: "pods/s", run: gangs("big", 1, 1024)},
		{name: "unlabelled", title: "1,000 unlabelled pods", unit: "pods/s", run: unlabelled},
		{name: "defaultLimits", title: "250 gangs of 8 at default limits", unit: "pods/s", defaultLimits: true, run: gangs("many", 250, 8)},
	}
}

// loneWait is the median time from a gang's last create to its last bind, on a cluster that is otherwise at rest.
func loneWait(ctx context.Context, r *rig) (float64, error) {
	const gangs, rest = 11, 200 * time.Millisecond
	var waits []float64
	for i := range gangs {
		time.Sleep(rest)
		times, err := r.submit(ctx, []batch{r.gang(fmt.Sprintf("lone-%d", i), 8)})
		if err != nil {
			return 0, err
		}
		waits = append(waits, float64(times.bound.Sub(times.created))/float64(time.Millisecond))
	}
	return median(waits), nil
}

func unlabelled(ctx context.Context, r *rig) (float64, error) {
	return r.rate(ctx, []batch{{pods: cluster.NewPod(r.namespace, "plain").Request(corev1.ResourceCPU, "100m").Pods(1000)}})
}

// rate is the pods a second from the first create to the last bind.
func (r *rig) rate(ctx context.Context, work []batch) (float64, error) {
	times, err := r.submit(ctx, work)
	return float64(times.pods) / times.bound.Sub(times.began).Seconds(), err
}

package chaos

import (
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// orphans stands in for Kubernetes' garbage collector where that fails. If an owner is deleted and made
// again while the collector's watch is broken, it sees one update, and never deletes the old owner's pods.
type orphans struct {
	mu sync.Mutex
	// since is when each workload was deleted.
	since map[string]time.Time
	swept atomic.Int64
}

func (o *orphans) ownerDeleted(workload string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.since == nil {
		o.since = map[string]time.Time{}
	}
	o.since[workload] = time.Now()
}

func (o *orphans) overdue(pod *corev1.Pod) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	since, deleted := o.since[pod.Labels[LabelWorkload]]
	return deleted && len(pod.OwnerReferences) > 0 && pod.DeletionTimestamp == nil && time.Since(since) > reconnect
}

func (r *run) sweepOrphans() {
	for ; r.ctx.Err() == nil; r.pause(time.Second) {
		for _, pod := range Current(r.observer, r.orphans.overdue) {
			// One that cannot be deleted now is found again. A ReplicaSet whose Deployment has gone would replace it.
			if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "ReplicaSet" {
				set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name}}
				_ = r.Objects.Delete(r.ctx, set, client.Preconditions{UID: &owner.UID})
			}
			if r.Objects.Delete(r.ctx, pod.DeepCopy(), client.Preconditions{UID: &pod.UID}) == nil {
				r.orphans.swept.Add(1)
			}
		}
	}
}

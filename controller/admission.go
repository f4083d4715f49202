package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/internal/workload"
)

// The webhook asks these questions on every replica, so they are answered from the watches, and never by the scheduler.

// IsMember asks the API server about a pod that this replica has yet to see.
func (c *Controller) IsMember(ctx context.Context, namespace, name string, uid types.UID) (bool, error) {
	if pod := c.cache.Pod(uid); pod != nil {
		return pod.Member != nil && pod.Namespace == namespace && pod.Name == name, nil
	}
	pod, err := c.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	return err == nil && pod.UID == uid && member.Is(pod), client.IgnoreNotFound(err)
}

// StartsAtOnce guesses whether the gang of a new pod will be complete and have room without waiting. A gate cannot
// be put back, so it is false for a pod that replaces another, and where a quota, a cap or the queue could hold the gang up.
func (c *Controller) StartsAtOnce(pod *corev1.Pod, dryRun bool) bool {
	key := member.GangOf(pod)
	old := c.records.get(key)
	if old != nil && (old.record == nil || old.record.Phase != gang.Assembling || old.record.Attempt > 0) {
		// The answer was for an earlier run or attempt.
		c.forecast.Forget(key)
		return false
	}
	if len(pod.Spec.ResourceClaims) > 0 || c.isLimited(key.Namespace) || c.records.anyInLine() {
		return false
	}
	if fits, known := c.forecast.Recall(key); known || old != nil {
		return fits
	}
	m := member.Of(pod, c.Defaults)
	if !m.IsTypical() {
		return false
	}
	size, needs := c.sizeOf(m), volumes.NeedsOf(c.storage, []*member.Member{m})
	return size > 0 && size <= gang.MaxSize && needs.Reason == "" && c.forecast.Fits(m, size, needs, dryRun)
}

func (c *Controller) isLimited(namespace string) bool {
	policy := c.Scheduling.Queue
	if file, exists := c.teamsFiles.get(c.Namespace, teams.ConfigMap); exists {
		policy.Teams = file.config
	}
	return policy.Teams == nil || len(policy.TeamOf(namespace).Cap.Kinds) > 0 || len(c.quotas.by(toolscache.NamespaceIndex, namespace)) > 0
}

// sizeOf is 0 if it is that of an owner which the cache lacks.
func (c *Controller) sizeOf(m *member.Member) int {
	if kind := workload.KindOf(m.Owner); m.Spec.Size == 0 && kind.IsWatched() {
		if cached, ok := c.owners.caches[kind].get(m.Gang.Namespace, m.Owner.Name); ok && cached.UID == m.Owner.UID {
			return cached.owner.Size
		}
	}
	return m.Spec.Size
}

// NamespaceLabels is nil for a namespace that is not known.
func (c *Controller) NamespaceLabels(name string) map[string]string {
	if namespace, known := c.namespaces.get("", name); known {
		return namespace.Labels
	}
	return nil
}

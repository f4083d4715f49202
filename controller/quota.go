package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// contestInterval is the least time between the API calls that one gang makes about a quota.
const contestInterval = lifecycle.ContentionRecheck / 2

// quota is a ResourceQuota without its annotations and managed fields.
type quota struct {
	metav1.ObjectMeta
	spec   corev1.ResourceQuotaSpec
	status corev1.ResourceQuotaStatus
}

func (c *Controller) watchQuotas() store[*quota] {
	return watch(&c.watches, &corev1.ResourceQuota{}, source[*corev1.ResourceQuota, *quota]{
		client: c.Client.CoreV1().RESTClient(), resource: "resourcequotas",
		indexes: map[string]func(*quota) string{toolscache.NamespaceIndex: (*quota).GetNamespace},
		reduce:  func(q *corev1.ResourceQuota) *quota { return &quota{cache.Identity(q), q.Spec, q.Status} },
	})
}

func (c *Controller) quotasOf(namespace string) (quotas []corev1.ResourceQuota) {
	for _, q := range c.quotas.by(toolscache.NamespaceIndex, namespace) {
		quotas = append(quotas, corev1.ResourceQuota{ObjectMeta: q.ObjectMeta, Spec: q.spec, Status: q.status})
	}
	slices.SortFunc(quotas, func(a, b corev1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) })
	return quotas
}

func halfCreated(s *stored) bool {
	return s != nil && s.record != nil && s.record.Phase == gang.Assembling &&
		(s.record.Reason == gang.ReasonMembersMissing || s.record.Reason == gang.ReasonAssembleTimeout)
}

// standingRival is the gang that this one gave way to, for as long as that still needs it.
func (u *reconciliation) standingRival() string {
	if rec := u.state.Record; rec != nil && rec.State.YieldsTo != "" && halfCreated(u.records.get(gang.Key{Namespace: u.key.Namespace, Name: rec.State.YieldsTo})) {
		return rec.State.YieldsTo
	}
	return ""
}

func (u *reconciliation) halves() []*stored {
	return slices.DeleteFunc(u.records.cached.by(toolscache.NamespaceIndex, u.key.Namespace), func(s *stored) bool { return !halfCreated(s) })
}

// quotaLost reports whether this gang is half created, and so is one that was running. Those do not wait for assemble-timeout.
func (u *reconciliation) quotaLost() bool {
	return halfCreated(u.stored) && slices.ContainsFunc(append(u.halves(), u.stored), func(s *stored) bool { return s.record.Attempt > 0 })
}

// findQuotaUse looks for a quota that keeps a gang's missing pods from being created. There may be none of those, so it reads the templates.
func (u *reconciliation) findQuotaUse(ctx context.Context) (none lifecycle.QuotaUse, err error) {
	core, quotas := u.Client.CoreV1(), u.quotasOf(u.key.Namespace)
	if len(quotas) == 0 || !u.mayContest() {
		return none, nil
	}
	var parts []lifecycle.Part
	for _, owner := range u.state.Owners {
		kind := workload.KindOf(owner.OwnerRef)
		if owner.Outcome != "" || kind.Template == nil {
			continue
		}
		object, err := u.owners.read(ctx, kind, u.key.Namespace, owner.Name)
		if err != nil {
			return none, fmt.Errorf("reading %s: %w", owner.Title(), err)
		}
		parts = append(parts, lifecycle.Part{Pod: &corev1.Pod{Spec: kind.Template(object).Spec}, Count: owner.Size})
	}
	pods, err := core.Pods(u.key.Namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	if err != nil {
		return none, fmt.Errorf("listing pods: %w", err)
	}
	var others []*corev1.Pod
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.DeletionTimestamp == nil && member.GangOf(pod) != u.key {
			others = append(others, pod)
		}
	}
	return lifecycle.UseOf(parts, others, quotas), nil
}

// findRival looks for a quota deadlock.
func (u *reconciliation) findRival(ctx context.Context) (string, error) {
	core, halves, quotas := u.Client.CoreV1(), u.halves(), u.quotasOf(u.key.Namespace)
	if len(halves) < 2 || len(quotas) == 0 || !u.mayContest() {
		return "", nil
	}
	var contenders []lifecycle.Contender
	for _, s := range halves {
		members := u.cache.Members(s.key)
		i := slices.IndexFunc(members, (*member.Member).Waits)
		if i < 0 {
			continue
		}
		pod, err := core.Pods(u.key.Namespace).Get(ctx, members[i].Name, metav1.GetOptions{})
		if err == nil {
			contenders = append(contenders, lifecycle.Contender{Record: s.record, Pod: pod})
		} else if !apierrors.IsNotFound(err) {
			return "", fmt.Errorf("reading pod %s: %w", members[i].Name, err)
		}
	}
	// It may be for one of the others to give way.
	for _, s := range halves {
		if s.key != u.key {
			u.GangChanged(s.key)
		}
	}
	return lifecycle.Rival(u.key.Name, contenders, quotas), nil
}

// nudgeRival touches the Jobs that were given way to. After a refusal by the
// quota, the Job controller would wait up to a minute before it tried again.
func (u *reconciliation) nudgeRival(ctx context.Context, rec *gang.Record) error {
	if rec == nil || rec.State.YieldsTo == "" {
		return nil
	}
	rival := u.records.get(gang.Key{Namespace: u.key.Namespace, Name: rec.State.YieldsTo})
	if !halfCreated(rival) || !u.mayContest() {
		return nil
	}
	return each(rival.record.State.Owners, func(owner gang.OwnerRef) error {
		if batch := workload.KindOf(owner).Batch; batch != nil {
			return u.owners.patch(ctx, u.key.Namespace, owner, batch.Wake(owner, u.wakeToken()))
		}
		return nil
	})
}

func (u *reconciliation) mayContest() bool {
	if u.state.Now.Sub(u.contested).Abs() < contestInterval {
		return false
	}
	u.contested = u.state.Now
	return true
}

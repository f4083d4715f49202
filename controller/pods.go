package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
)

// fanOut is how many of one gang's pods are written at once.
const fanOut = 16

// podPatch is a strategic merge patch. The UID makes it fail on another pod of the same name.
type podPatch struct {
	Metadata struct {
		UID types.UID `json:"uid"`
		// ResourceVersion is set for a change that must not be made twice.
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Annotations     map[string]string `json:"annotations,omitempty"`
		AddFinalizers   []string          `json:"finalizers,omitempty"`
		DropFinalizers  []string          `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
	} `json:"metadata"`
	Spec struct {
		SchedulingGates       []gateRemoval `json:"schedulingGates,omitempty"`
		ActiveDeadlineSeconds int64         `json:"activeDeadlineSeconds,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		NominatedNodeName *string               `json:"nominatedNodeName,omitempty"`
		Conditions        []corev1.PodCondition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// gateRemoval takes one gate off and leaves any other.
type gateRemoval struct {
	Directive string `json:"$patch"`
	Name      string `json:"name"`
}

func (p *podPatch) ungate() { p.Spec.SchedulingGates = []gateRemoval{{"delete", gang.Gate}} }

func (p *podPatch) wake(token string) {
	if token != "" {
		p.Metadata.Annotations = map[string]string{gang.AnnotationWake: token}
	}
}

func (p *podPatch) untrack() {
	p.Metadata.DropFinalizers, p.Metadata.Annotations = []string{batchv1.JobTrackingFinalizer}, map[string]string{gang.AnnotationUntracked: "true"}
}

// track applies to one version of the pod. In a later one the Job may have counted it already, and would do so again.
func (p *podPatch) track(m *member.Member) {
	p.Metadata.ResourceVersion, p.Metadata.AddFinalizers = m.Version, []string{batchv1.JobTrackingFinalizer}
}

func (p *podPatch) disrupt(now time.Time) {
	p.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now),
		Reason: "StoppedByMuster", Message: "The pod is stopped with the rest of its gang",
	}}
}

// wakeToken is a value for gang.AnnotationWake that no object has yet.
func (c *Controller) wakeToken() string { return strconv.FormatInt(c.Clock.Now().UnixMicro(), 36) }

func refOf(m *member.Member) cache.PodRef {
	return cache.PodRef{Namespace: m.Gang.Namespace, Name: m.Name, UID: m.UID}
}

func (c *Controller) patchPod(ctx context.Context, pod cache.PodRef, edit func(*podPatch)) error {
	var patch podPatch
	edit(&patch)
	patch.Metadata.UID = pod.UID
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	request := c.Client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name)
	if patch.Status.NominatedNodeName != nil || patch.Status.Conditions != nil {
		request = request.SubResource("status")
	}
	return podError("patching", pod, request.Body(body).Do(ctx).Error())
}

// podError takes a pod that is gone for done.
func podError(doing string, pod cache.PodRef, err error) error {
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("%s pod %s: %w", doing, pod.Name, err)
}

func (c *Controller) deletePod(ctx context.Context, pod cache.PodRef, grace *int64) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, GracePeriodSeconds: grace}
	return podError("deleting", pod, c.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options))
}

func (c *Controller) evictPod(ctx context.Context, pod cache.PodRef, isMember bool, grace *int64, dryRun ...string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, GracePeriodSeconds: grace},
	}
	if isMember {
		eviction.Labels = map[string]string{gang.LabelMember: "true"}
	}
	// The client would sit out the Retry-After of a disruption budget, and hold up a worker.
	request := c.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0)
	for _, stage := range dryRun {
		request = request.Param("dryRun", stage)
	}
	return podError("evicting", pod, request.Body(eviction).Do(ctx).Error())
}

// each does something to every item, a few at a time, and gives the first error.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(fanOut)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// ungate hands planned members to kube-scheduler.
func (u *reconciliation) ungate(ctx context.Context) error {
	ungates, again := u.scheduler.TakeUngates(u.key)
	token := u.wakeToken()
	return each(ungates, func(ungate binder.Ungate) error {
		// Lifting the gate is enough the first time. After that it may be gone, although the cache still shows it.
		wake := ""
		if again || !ungate.Gated {
			wake = token
		}
		err := u.ungatePod(ctx, ungate, wake)
		if err != nil {
			u.scheduler.RetryUngate(u.key, ungate.UID)
		}
		return err
	})
}

func (u *reconciliation) ungatePod(ctx context.Context, pod binder.Ungate, wake string) error {
	if pod.Nominate != "" {
		err := u.patchPod(ctx, refOf(pod.Member), func(p *podPatch) {
			if p.Status.NominatedNodeName = &pod.Nominate; !pod.Gated {
				p.wake(wake)
			}
		})
		if err != nil || !pod.Gated {
			return err
		}
	}
	return u.patchPod(ctx, refOf(pod.Member), func(p *podPatch) {
		if p.wake(wake); pod.Gated {
			p.ungate()
		}
	})
}

func (c *Controller) track(ctx context.Context, members []*member.Member) error {
	return each(members, func(m *member.Member) error { return c.patchPod(ctx, refOf(m), func(p *podPatch) { p.track(m) }) })
}

// stopInPlace has the gang decided on again if a pod may not have a deadline, as when that would put it under a full Terminating quota.
func (u *reconciliation) stopInPlace(ctx context.Context, members []*member.Member) error {
	return each(members, func(m *member.Member) error {
		err := u.patchPod(ctx, refOf(m), func(p *podPatch) { p.Spec.ActiveDeadlineSeconds = gang.StopDeadline })
		if !apierrors.IsForbidden(err) {
			return err
		}
		u.Log.Info("Deleting a pod that cannot be stopped in place", "gang", u.key.String(), "pod", m.Name, "cause", err.Error())
		u.deadlineRefused.Store(true)
		u.GangChanged(u.key)
		return nil
	})
}

func (u *reconciliation) updatePods(ctx context.Context, a lifecycle.PodActions) error {
	patch := func(members []*member.Member, edit func(*podPatch)) error {
		return each(members, func(m *member.Member) error { return u.patchPod(ctx, refOf(m), edit) })
	}
	if err := errors.Join(patch(a.Untrack, (*podPatch).untrack), patch(a.Disrupt, func(p *podPatch) { p.disrupt(u.state.Now) })); err != nil {
		return err
	}
	return errors.Join(
		u.track(ctx, a.Track),
		u.stopInPlace(ctx, a.Stop),
		patch(a.Wake, func(p *podPatch) { p.wake(a.Token) }),
		patch(a.Expose, (*podPatch).ungate),
		patch(a.Unnominate, func(p *podPatch) { p.Status.NominatedNodeName = ptr.To("") }),
		each(a.Evict, func(m *member.Member) error {
			var grace *int64
			if a.EvictionGrace > 0 && a.EvictionGrace < m.Grace {
				grace = new(int64(a.EvictionGrace / time.Second))
			}
			return u.evictPod(ctx, refOf(m), true, grace)
		}),
		each(a.Delete, func(m *member.Member) error { return u.deletePod(ctx, refOf(m), nil) }),
		each(a.Kill, func(m *member.Member) error { return u.deletePod(ctx, refOf(m), new(int64(a.Grace/time.Second))) }),
		each(a.Abandon, func(m *member.Member) error { return u.deletePod(ctx, refOf(m), ptr.To[int64](0)) }),
	)
}

package member

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

func second(n int64) metav1.Time { return metav1.NewTime(time.Unix(1000+n, 0)) }

type edit func(*corev1.Pod)

func exited(code int32, at int64) edit {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: second(at)}}
	}
}

func restarted(code int32) edit {
	return func(p *corev1.Pod) {
		c := &p.Status.ContainerStatuses[0]
		c.RestartCount, c.LastTerminationState.Terminated = 1, &corev1.ContainerStateTerminated{ExitCode: code}
	}
}

func deleted(at int64) edit {
	return func(p *corev1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = ptr.To(second(at+30)), ptr.To[int64](30)
	}
}

func disrupted(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"}}
}

func shutDown(at int64) edit {
	return func(p *corev1.Pod) {
		disrupted(p)
		p.Status.Conditions[0].Reason, p.Status.Conditions[0].LastTransitionTime = corev1.PodReasonTerminationByKubelet, second(at)
	}
}

func failed(reason string) edit {
	return func(p *corev1.Pod) { p.Status.Phase, p.Status.Reason = corev1.PodFailed, reason }
}

func stopped(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(gang.StopDeadline)) }

func initCrashed(restarts int32) edit {
	return func(p *corev1.Pod) {
		c := corev1.ContainerStatus{Name: "fetch", RestartCount: restarts}
		c.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 3}
		p.Status = corev1.PodStatus{Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{c}}
	}
}

var countsTrain = &gang.Spec{Counted: []string{"train"}}

func neverRan(p *corev1.Pod) { p.Status.ContainerStatuses = nil }

func podWith(edits ...edit) *corev1.Pod {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "train"}, {Name: "proxy"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "train", State: running}, {Name: "proxy", State: running},
		}},
	}
	for _, e := range edits {
		e(pod)
	}
	return pod
}

func TestOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		edits   []edit
		service bool
		done    bool
		reason  gang.Reason
	}{
		"a running pod has none":                            {},
		"a trainer that exits 0 is done beside its sidecar": {edits: []edit{exited(0, 1)}, done: true},
		"exiting 0 at the pod's deadline is no success":     {edits: []edit{exited(0, 1), failed("DeadlineExceeded")}, reason: gang.ReasonMemberFailed},
		"nor is it when Muster has stopped the pod":         {edits: []edit{exited(0, 1), stopped}, reason: gang.ReasonMemberDeleted},
		"nor if the node's clock is behind":                 {edits: []edit{exited(0, 1), deleted(2)}, reason: gang.ReasonMemberDeleted},
		"an init container may crash twice":                 {edits: []edit{initCrashed(1)}},
		"but not three times":                               {edits: []edit{initCrashed(2)}, reason: gang.ReasonMemberFailed},
		"exiting 0 on SIGTERM is no success":                {edits: []edit{deleted(1), exited(0, 2)}, reason: gang.ReasonMemberDeleted},
		"a crash stays a crash when the pod is deleted":     {edits: []edit{exited(3, 1), deleted(2)}, reason: gang.ReasonMemberFailed},
		"a container that restarted has failed":             {edits: []edit{restarted(1)}, reason: gang.ReasonMemberFailed},
		"a service that exits 0 has failed":                 {edits: []edit{restarted(0)}, service: true, reason: gang.ReasonMemberFailed},
		"an eviction is no deletion":                        {edits: []edit{disrupted, deleted(1)}, reason: gang.ReasonMemberEvicted},
		"an eviction that went no further is nothing":       {edits: []edit{disrupted}},
		"an exit under the kubelet's eviction is its doing": {edits: []edit{exited(0, 1), shutDown(2), failed("Terminated")}, reason: gang.ReasonMemberEvicted},
		"the kubelet rejects":                               {edits: []edit{neverRan, failed("OutOfcpu")}, reason: gang.ReasonMemberRejected},
		"the kubelet evicts":                                {edits: []edit{failed("Evicted")}, reason: gang.ReasonMemberEvicted},
		"a phase is enough without container statuses":      {edits: []edit{neverRan, failed("")}, reason: gang.ReasonMemberFailed},
	} {
		t.Run(name, func(t *testing.T) {
			status := statusOf(podWith(c.edits...), countsTrain, c.service)
			if reason := ptr.Deref(status.Fault, Fault{}).Reason; status.Done != c.done || reason != c.reason {
				t.Errorf("done %t, fault %q; want %t, %q", status.Done, reason, c.done, c.reason)
			}
		})
	}
}

func TestTheFirstOutcomeStands(t *testing.T) {
	read := func(edits ...edit) *Member {
		return &Member{Status: statusOf(podWith(edits...), countsTrain, false)}
	}
	// Within one second, the times cannot tell which came first.
	last := read(exited(3, 1), deleted(1)).After(read(exited(3, 1))).Departed(time.Time{})
	if last.Fault.ExitCode != 3 || !last.Gone {
		t.Errorf("got %+v", last.Fault)
	}
	if last := read(exited(0, 1), deleted(2)).After(read(exited(0, 1))); !last.Done || last.Fault != nil {
		t.Errorf("a pod that was deleted after it had finished has %+v", last.Outcome)
	}
}

package core

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

func TestWrongKeyIsRefusedByName(t *testing.T) {
	s := ct.Parallel(t)
	for key, value := range map[string]string{
		"size": "many", "rank": "-1", "framework": "pytroch", "procs-per-pod": "0", "containers": "nobody",
		"address": "ip", "host-ports": "100000", "hosts": "a=x", "success": "most", "cleanup": "some",
		"ttl": "soon", "assemble-timeout": "10", "sise": "2",
	} {
		member := s.Pod("train").Gang("train").Set("size", "2").Set(key, value)
		for _, object := range []client.Object{member.Pod(), member.Job(2)} {
			if err := s.Objects.Create(t.Context(), object); err == nil || !strings.Contains(err.Error(), gang.Prefix+key) {
				t.Errorf("%T with %s: %s: got %v, want a refusal that names the key", object, key, value, err)
			}
		}
	}
}

func TestDryRunShowsTheInjectionAndLeavesNothing(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	pod := s.Gang("train").Pods(1)[0]
	s.Must(s.Objects.Create(t.Context(), pod, client.DryRunAll))
	if pod.Spec.SchedulerName != "muster" || len(pod.Spec.Containers[0].Env) == 0 {
		t.Errorf("the pod is not injected: %v", pod.Spec)
	}
	s.Consistently(moment, func() error {
		if writes := s.Muster.API.Exchanges(faults.Request{Verb: faults.Write, Namespace: s.Namespace}); len(writes) > 0 {
			return fmt.Errorf("there were writes: %v", writes)
		}
		return nil
	})
}

func TestUnlabelledPodIsLeftAlone(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	pod := runs(s, s.Pod("plain").HostNetwork())
	if main := pod.Spec.Containers[0]; len(main.Env)+len(main.Ports)+len(pod.Annotations) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		t.Errorf("the pod was changed: %v", pod)
	}
	s.Equal("Muster's writes", len(s.Muster.API.Exchanges(faults.Request{Verb: faults.Write, Namespace: s.Namespace})), 0)
}

func TestCopiedPodIsWiredAfresh(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.CreatePods(s.Gang("train").Pods(2)...)
	original := s.WaitRunning("train", 2)[1]
	copied := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "copy", Labels: original.Labels, Annotations: original.Annotations},
		Spec:       original.Spec,
	}
	copied.Labels[gang.Label], copied.Annotations[gang.Prefix+"size"], copied.Spec.NodeName = "copy", "1", ""
	s.Create(copied)
	members := s.WaitRunning("copy", 1)
	checkWiring(s, members)
	s.Equal("number of variables", len(members[0].Spec.Containers[0].Env), len(original.Spec.Containers[0].Env))
}

// In each case the last pod is the wrong one, and "right" mends the gang.
var disagreements = map[string]struct {
	wrong  func(cluster.PodBuilder) cluster.PodBuilder
	reason gang.Reason
	says   string
}{
	"size":           {func(b cluster.PodBuilder) cluster.PodBuilder { return b.Set("size", "3") }, gang.ReasonMembersDisagree, "size"},
	"framework":      {func(b cluster.PodBuilder) cluster.PodBuilder { return b.Set("framework", "none") }, gang.ReasonMembersDisagree, "framework"},
	"duplicate rank": {func(b cluster.PodBuilder) cluster.PodBuilder { return b.Set("rank", "0") }, gang.ReasonDuplicateRank, "rank 0"},
}

func TestMembersThatDisagreeHoldNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range disagreements {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(2)
			member := s.Pod("").Gang("train").Set("size", "2").GPUs(8)
			wrong := tc.wrong(member.Name("wrong")).Pod()
			s.Create(member.Name("first").Set("rank", "0").Pod(), wrong)
			s.WaitReason("train", gang.Invalid, tc.reason, tc.says, "wrong")
			s.WaitEvent(tc.reason, tc.says)
			s.WaitMembers("train", 2, ct.Waits)
			proveFree(s, 2)

			s.ExitAll(s.Members("next"), 0)
			s.Delete(wrong)
			s.Create(member.Name("right").Pod())
			checkWiring(s, s.WaitRunning("train", 2))
		})
	}
}

func TestMoreMembersThanTheSize(t *testing.T) {
	s := ct.Parallel(t)
	pods := s.Gang("train").Set("size", "2").Pods(3)
	s.CreatePods(pods...)
	s.WaitReason("train", gang.Invalid, gang.ReasonExtraMembers)
	s.WaitEvent(gang.ReasonExtraMembers)
	s.AddNodes(s.Node("n").Node())
	s.Consistently(moment, s.NoneBound("train"))
	s.Delete(pods[2])
	s.WaitRunning("train", 2)
}

func TestLatecomerNeverDisturbsARunningGang(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.CreatePods(s.Gang("train").Pods(2)...)
	members := s.WaitRunning("train", 2)
	values := s.WaitPhase("train", gang.Running).Values
	member := s.Pod("extra").Gang("train").Set("size", "2")
	s.Create(member.Pod())
	s.WaitReason("train", gang.Running, gang.ReasonExtraMembers, "extra")
	s.WaitEvent(gang.ReasonExtraMembers)
	for name, tc := range disagreements {
		s.Create(tc.wrong(member.Name(strings.ReplaceAll(name, " ", "-"))).Pod())
	}
	s.Consistently(moment, s.Undisturbed(members...))
	s.WaitMembers("train", 1+len(disagreements), ct.Waits)
	s.Equal("shared values", s.WaitPhase("train", gang.Running).Values, values)
	s.ExitAll(members, 0)
	// The record says so only for a moment: the latecomers are enough to begin a new run.
	s.WaitEvent(gang.ReasonCompleted, "2 of 2")
}

func TestGangThatNeverAssemblesSaysWhoIsMissing(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	member := func(rank int) *corev1.Pod {
		return s.Pod(fmt.Sprint("rank", rank)).Gang("train").GPUs(2).Set("size", "4").Set("rank", fmt.Sprint(rank)).Set("assemble-timeout", "1s").Pod()
	}
	s.Create(member(0), member(2))
	s.WaitReason("train", gang.Assembling, gang.ReasonAssembleTimeout, "2 of 4", "ranks 1, 3")
	s.WaitEvent(gang.ReasonAssembleTimeout, "missing rank")
	s.WaitMembers("train", 2, ct.Waits)
	s.Exit(runs(s, s.Pod("plain").GPUs(8)), 0)
	s.Create(member(3), member(1))
	checkWiring(s, s.WaitRunning("train", 4))
}

func TestSecondOwnerOfAnAutoNameIsInvalid(t *testing.T) {
	s := ct.Parallel(t)
	s.Create(s.Gang("train").Job(2), s.Gang("train").StatefulSet(2))
	s.WaitReason("train", gang.Invalid, gang.ReasonSecondOwner, "Job", "StatefulSet")
}

func TestSomebodyElsesConfigMapIsNeverTouched(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: gang.RecordName("train")}, Data: map[string]string{"mine": "yes"}}
	s.Create(theirs, s.Gang("train").Job(2))
	version := theirs.ResourceVersion
	s.WaitEvent(gang.ReasonNameTaken, theirs.Name)
	s.Consistently(moment, s.NoneBound("train"))
	s.Refresh(theirs)
	s.Equal("resource version", theirs.ResourceVersion, version)
	s.Delete(theirs)
	s.WaitRunning("train", 2)
}

func TestGangWhoseRecordIsRefusedSaysSoAndStartsLater(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	refusal := s.Inject(faults.Rule{Match: faults.Request{Verb: faults.Write, Resource: "configmaps"}, Code: http.StatusForbidden})
	s.Create(s.Gang("train").Job(2))
	event := s.WaitEvent(gang.ReasonRecordRefused, gang.RecordName("train"))
	s.Equal("the event's type and object", []string{event.Type, event.InvolvedObject.Kind}, []string{corev1.EventTypeWarning, "Job"})
	s.Consistently(moment, s.NoneBound("train"))
	refusal.Lift()
	checkWiring(s, s.WaitRunning("train", 2))
}

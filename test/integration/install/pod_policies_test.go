package install

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// change is a strategic merge patch, tried as a dry run. With "status " in front it goes to that subresource.
type change string

func (c change) try(s *clustertest.Scope, as client.Client, object client.Object) error {
	object = object.DeepCopyObject().(client.Object)
	if body, toStatus := strings.CutPrefix(string(c), "status "); toStatus {
		return as.Status().Patch(s.T.Context(), object, change(body).patch(), client.DryRunAll)
	}
	return as.Patch(s.T.Context(), object, c.patch(), client.DryRunAll)
}

func (c change) patch() client.Patch {
	return client.RawPatch(types.StrategicMergePatchType, []byte(c))
}

func tryAll(s *clustertest.Scope, as client.Client, object client.Object, changes map[change]string) {
	s.T.Helper()
	for c, refusal := range changes {
		expect(s.T, fmt.Sprint(object.GetName(), ": ", c), c.try(s, as, object), refusal)
	}
}

// waitingPods creates half of a gang, which so stays gated, and a pod in no gang that no node takes.
func waitingPods(s *clustertest.Scope) (member, other *corev1.Pod) {
	member = s.Pod("member").Gang("half").Set("size", "2").Edit(func(p *corev1.Pod) {
		p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	}).Pod()
	other = s.Pod("other").Pod()
	s.CreatePods(member, other)
	return member, other
}

const (
	removeOurGate   change = `{"spec":{"schedulingGates":[{"name":"muster.dev/gang","$patch":"delete"}]}}`
	removeTheirGate change = `{"spec":{"schedulingGates":[{"name":"example.com/quota","$patch":"delete"}]}}`
	swapImage       change = `{"spec":{"containers":[{"name":"main","image":"other"}]}}`
	setDeadline     change = `{"spec":{"activeDeadlineSeconds":1}}`
	wake            change = `{"metadata":{"annotations":{"status.muster.dev/wake":"1"}}}`
)

func TestMusterIsConfinedOnPods(t *testing.T) {
	s := clustertest.Parallel(t)
	muster := clientFor(s.Muster.Config)
	member, other := waitingPods(s)

	const metadata, spec, status = "member's metadata", "member's spec", "member's status"
	tryAll(s, muster, member, map[change]string{
		removeOurGate:                         allowed,
		setDeadline:                           allowed,
		wake:                                  allowed,
		"status " + wake:                      allowed,
		removeTheirGate:                       spec,
		swapImage:                             spec,
		`{"spec":{"nodeSelector":{"a":"b"}}}`: spec,
		`{"metadata":{"labels":{"app":"database"}}}`:                                     metadata,
		`{"metadata":{"annotations":{"a":"b"}}}`:                                         metadata,
		`{"metadata":{"annotations":{"muster.dev/size":"1"}}}`:                           metadata,
		`{"metadata":{"annotations":{"status.muster.dev/gang":"another"}}}`:              metadata,
		`{"metadata":{"finalizers":["example.com/keep"]}}`:                               "member's finalizers",
		`status {"metadata":{"labels":{"app":"database"}}}`:                              metadata,
		`status {"status":{"nominatedNodeName":"n"}}`:                                    allowed,
		`status {"status":{"podIP":"127.0.0.9","podIPs":[{"ip":"127.0.0.9"}]}}`:          status,
		`status {"status":{"conditions":[{"type":"DisruptionTarget","status":"True"}]}}`: allowed,
		`status {"status":{"conditions":[{"type":"Ready","status":"True"}]}}`:            status,
		`status {"status":{"phase":"Failed"}}`:                                           status,
		`{"metadata":{"labels":{"muster.dev/gang":null}}}`:                               "Muster may",
	})

	const outsider = "in no gang"
	tryAll(s, muster, other, map[change]string{
		wake:        allowed,
		swapImage:   outsider,
		setDeadline: outsider,
		`{"metadata":{"annotations":{"status.muster.dev/rank":"0"}}}`: outsider,
		`{"metadata":{"labels":{"app":null}}}`:                        outsider,
		`status {"status":{"nominatedNodeName":"n"}}`:                 outsider,
		`{"metadata":{"labels":{"muster.dev/gang":"half"}}}`:          "Muster may",
		`status {"metadata":{"labels":{"muster.dev/gang":"half"}}}`:   "Muster may",
	})

	expect(t, "deleting a member", muster.Delete(t.Context(), member, client.DryRunAll), allowed)
	expect(t, "deleting another pod", muster.Delete(t.Context(), other, client.DryRunAll), outsider)
	expect(t, "creating a pod", muster.Create(t.Context(), s.Pod("new").Pod(), client.DryRunAll), "cannot create")
	expect(t, "reading Secrets", muster.List(t.Context(), &corev1.SecretList{}, client.InNamespace(cluster.Namespace)), "cannot list")
}

func TestMusterChangesOnlyAMembersJobFinalizer(t *testing.T) {
	s := clustertest.Parallel(t)
	muster := clientFor(s.Muster.Config)
	// The Job controller would take its finalizer off a pod that has no Job.
	s.Create(s.Gang("train").Job(1), s.Pod("other").Job(1))
	s.Eventually(func() error {
		if n := len(s.Pods()); n != 2 {
			return fmt.Errorf("%d pods", n)
		}
		return nil
	})
	other, member := s.Pods()[0], s.Pods()[1]
	s.Patch(member, func() { member.Finalizers = append(member.Finalizers, "example.com/keep") })
	defer s.Patch(member, func() { member.Finalizers = nil })

	const untrack change = `{"metadata":{"$deleteFromPrimitiveList/finalizers":["batch.kubernetes.io/job-tracking"]}}`
	tryAll(s, muster, other, map[change]string{untrack: "in no gang"})
	tryAll(s, muster, member, map[change]string{
		untrack: allowed,
		`{"metadata":{"finalizers":["batch.kubernetes.io/job-tracking"]}}`:          allowed,
		`{"metadata":{"$deleteFromPrimitiveList/finalizers":["example.com/keep"]}}`: "member's finalizers",
		`{"metadata":{"finalizers":null}}`:                                          "member's finalizers",
	})
}

func TestKeysAreFrozenAgainstEverybodyElse(t *testing.T) {
	s := clustertest.Parallel(t)
	member, other := waitingPods(s)

	const frozen = " cannot change once the pod exists"
	for _, as := range []client.Client{tenant(s), s.Objects} {
		tryAll(s, as, member, map[change]string{
			swapImage:       allowed,
			removeTheirGate: allowed,
			removeOurGate:   "only Muster removes",
			`{"metadata":{"labels":{"a":"b"},"annotations":{"a":"b"},"finalizers":["example.com/keep"]}}`: allowed,
			`status {"status":{"message":"hello"}}`:                                                       allowed,
			`{"metadata":{"labels":{"muster.dev/gang":"another"}}}`:                                       "muster.dev/gang" + frozen,
			`{"metadata":{"labels":null}}`:                                                                "muster.dev/gang" + frozen,
			`{"metadata":{"labels":{"muster.dev/rank":"1"}}}`:                                             "muster.dev/rank" + frozen,
			`{"metadata":{"annotations":{"muster.dev/size":"1"}}}`:                                        "muster.dev/size" + frozen,
			`{"metadata":{"annotations":{"status.muster.dev/gang":null}}}`:                                "status.muster.dev/gang" + frozen,
			`status {"metadata":{"annotations":{"status.muster.dev/rank":"0"}}}`:                          "status.muster.dev/rank" + frozen,
			`status {"metadata":{"labels":{"muster.dev/gang":null}}}`:                                     "muster.dev/gang" + frozen,
		})
		tryAll(s, as, other, map[change]string{
			swapImage: allowed,
			`{"metadata":{"labels":null,"annotations":{"notmuster.dev/a":"b"}}}`: allowed,
			`{"metadata":{"labels":{"muster.dev/gang":"half"}}}`:                 "muster.dev/gang" + frozen,
			`{"metadata":{"labels":{"status.muster.dev/subdomain":"half"}}}`:     "status.muster.dev/subdomain" + frozen,
			`status {"metadata":{"annotations":{"muster.dev/size":"1"}}}`:        "muster.dev/size" + frozen,
		})
		expect(t, "deleting a member", as.Delete(t.Context(), member, client.DryRunAll), allowed)
	}
}

func TestPodsThatAreNoMembersMayShedTheKeys(t *testing.T) {
	s := clustertest.Parallel(t)
	exempt := cluster.NewPod(metav1.NamespaceSystem, s.Namespace).Gang("exempt").Select(clustertest.PoolLabel, s.Namespace).Pod()
	woken := s.Pod("woken").Edit(func(p *corev1.Pod) { p.Annotations = map[string]string{gang.AnnotationWake: "1"} }).Pod()
	s.CreatePods(exempt, woken)
	defer s.Delete(exempt)

	tryAll(s, s.Objects, exempt, map[change]string{`{"metadata":{"labels":{"muster.dev/gang":null}}}`: allowed})
	tryAll(s, s.Objects, woken, map[change]string{`{"metadata":{"annotations":null}}`: allowed})
}

func bind(s *clustertest.Scope, as client.Client, pod *corev1.Pod, labels, annotations map[string]string) error {
	return as.SubResource("binding").Create(s.T.Context(), pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID, Labels: labels, Annotations: annotations},
		Target:     corev1.ObjectReference{Kind: "Node", Name: s.NodeName("elsewhere")},
	}, client.DryRunAll)
}

func evict(s *clustertest.Scope, as client.Client, pod *corev1.Pod, labels map[string]string) error {
	return as.SubResource("eviction").Create(s.T.Context(), pod, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Name: pod.Name, Labels: labels},
		DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	})
}

var (
	asMember = map[string]string{gang.LabelMember: "true"}
	rankZero = map[string]string{gang.AnnotationRank: "0"}
)

func TestOnlyMustersBindingsDependOnMuster(t *testing.T) {
	s := clustertest.Serial(t)
	_, other := waitingPods(s)
	s.Muster.Kill()
	if err := bind(s, clientFor(s.Muster.Config), other, asMember, nil); err == nil || !strings.Contains(err.Error(), "bindings.muster.dev") {
		t.Errorf("Muster's token binds another pod while Muster is down: %v", err)
	}
	expect(t, "another scheduler's Binding", bind(s, s.Objects, other, nil, nil), allowed)
}

func TestMusterBindsAndEvictsOnlyMembers(t *testing.T) {
	s := clustertest.Parallel(t)
	muster, tenant := clientFor(s.Muster.Config), tenant(s)
	member, other := waitingPods(s)
	s.AddNodes(cluster.NewNode(s.NodeName("elsewhere")).Label("topology.kubernetes.io/zone", "a").Node())
	s.Must(s.Objects.Patch(t.Context(), member, removeTheirGate.patch()))
	s.Must(muster.Patch(t.Context(), member, removeOurGate.patch()))
	// The policy reads pods from the API server's cache.
	s.Eventually(func() error {
		if err := evict(s, muster, other, asMember); !apierrors.IsForbidden(err) {
			return fmt.Errorf("evicting another pod: %w", err)
		}
		return nil
	})

	const onlyMembers, needsLabel, ownKeys, notYours = "only members", "must have the label", "only its own keys", "only Muster's Bindings"
	expect(t, "binding a member", bind(s, muster, member, asMember, rankZero), allowed)
	expect(t, "binding another pod", bind(s, muster, other, asMember, nil), onlyMembers)
	disguised, anonymous, system := other.DeepCopy(), member.DeepCopy(), other.DeepCopy()
	disguised.UID, anonymous.UID, system.Namespace = member.UID, "", metav1.NamespaceSystem
	expect(t, "binding another pod with a member's UID", bind(s, muster, disguised, asMember, nil), onlyMembers)
	expect(t, "binding whichever pod has a member's name", bind(s, muster, anonymous, asMember, nil), onlyMembers)
	expect(t, "binding where the webhook is not asked", bind(s, muster, system, asMember, nil), "no pod in this namespace")
	expect(t, "binding past the lookup", bind(s, muster, other, nil, nil), needsLabel)
	expect(t, "annotating by a Binding", bind(s, muster, member, asMember, map[string]string{"a": "b"}), ownKeys)
	expect(t, "labelling by a Binding", bind(s, muster, member, map[string]string{gang.LabelMember: "true", "app": "database"}, nil), ownKeys)
	expect(t, "evicting a member", evict(s, muster, member, asMember), allowed)
	expect(t, "evicting another pod", evict(s, muster, other, asMember), onlyMembers)
	expect(t, "evicting past the lookup", evict(s, muster, other, nil), needsLabel)

	expect(t, "another scheduler's Binding", bind(s, tenant, other, nil, map[string]string{"a": "b"}), allowed)
	expect(t, "a rank in another's Binding", bind(s, tenant, member, nil, rankZero), notYours)
	expect(t, "the gang label in another's Binding", bind(s, tenant, other, map[string]string{gang.Label: "half"}, nil), notYours)
	expect(t, "a rank through the old bindings resource", tenant.Create(t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: member.Name, Annotations: rankZero},
		Target:     corev1.ObjectReference{Kind: "Node", Name: "n"},
	}, client.DryRunAll), notYours)
	expect(t, "draining a member", evict(s, tenant, member, nil), allowed)
	expect(t, "draining another pod", evict(s, tenant, other, nil), allowed)
}

package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

const gpu = "nvidia.com/gpu"

var key = gang.Key{Namespace: "ns", Name: "g"}

type deaf struct{}

func (deaf) GangChanged(gang.Key) {}
func (deaf) RoomChanged()         {}

// fixture is a leading ledger with nodes n0, n1, ... of 8 GPUs, and a gang of two pods that each need a whole one.
type fixture struct {
	*testing.T
	*Ledger
	pods [2]*corev1.Pod
}

func newFixture(t *testing.T, nodes int) *fixture {
	config := Config{Queue: queue.DefaultConfig(), BarrierTimeout: time.Hour, Now: time.Now}
	config.Queue.GPUs = []corev1.ResourceName{gpu}
	f := &fixture{T: t, Ledger: New(config)}
	f.Lead(deaf{})
	t.Cleanup(f.Resign)
	for i := range nodes {
		f.SetNode(NodeOf(nodeOf(fmt.Sprintf("n%d", i))))
	}
	for i := range f.pods {
		pod := podOf(fmt.Sprintf("g-%d", i), "8")
		pod.Labels = map[string]string{gang.Label: "g"}
		pod.Annotations = map[string]string{gang.AnnotationGang: "g", gang.Prefix + "size": "2"}
		f.pods[i] = pod
		f.set(pod)
	}
	return f
}

func nodeOf(name string) *corev1.Node {
	allocatable := corev1.ResourceList{gpu: resource.MustParse("8"), corev1.ResourcePods: resource.MustParse("110")}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: allocatable}}
}

func podOf(name, gpus string) *corev1.Pod {
	requests := corev1.ResourceList{gpu: resource.MustParse(gpus)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now()},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func (f *fixture) set(pod *corev1.Pod) { f.SetPod(PodOf(pod, gang.Defaults{})) }

func (f *fixture) occupy(node string) *corev1.Pod {
	pod := podOf("on-"+node, "1")
	pod.Spec.NodeName = node
	f.set(pod)
	return pod
}

// plan makes the gang want room, and runs the queue.
func (f *fixture) plan() {
	view := f.View(key, nil)
	want := &lifecycle.Want{Spec: view.Members[0].Spec, Since: time.Now()}
	for rank, m := range view.Members {
		want.Assignments = append(want.Assignments, place.Assignment{Rank: rank, Demand: m.Demand, Pod: m.UID})
	}
	f.Settle(view, lifecycle.Usage{Want: want}, func(*member.Member) []*corev1.NodeSelector { return nil })
	if round := f.Round(); round != nil {
		f.Commit(round, queue.Pass(f.config.Queue, round.Snapshot))
	}
}

func (f *fixture) planned(rank int) string { return f.seats[f.pods[rank].UID].node }

func (f *fixture) arrive(rank int) *Ticket {
	f.Helper()
	pod := f.pods[rank]
	ticket, err := f.Arrive(PodRef{pod.Namespace, pod.Name, pod.UID}, f.planned(rank))
	if err != nil {
		f.Fatal(err)
	}
	return ticket
}

func (f *fixture) open() {
	f.Open(key, f.View(key, nil).Plan.ID, map[types.UID]map[string]string{"g-0": {"rank": "0"}, "g-1": {"rank": "1"}})
}

// held reports whether a bind call has yet to be let through.
func held(ticket *Ticket) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	_, err := ticket.Wait(ctx)
	return errors.Is(err, context.DeadlineExceeded)
}

func (f *fixture) expectRelease(ticket *Ticket, why error) {
	f.Helper()
	if _, err := ticket.Wait(f.Context()); !errors.Is(err, why) {
		f.Errorf("the call ended with %v, want %v", err, why)
	}
}

func (f *fixture) expectReserved(pods int) {
	f.Helper()
	if got := f.Stats().ReservedPods; got != pods || (pods == 0) != (len(f.promises) == 0) {
		f.Errorf("%d pods are reserved on %d nodes, want %d", got, len(f.promises), pods)
	}
}

func TestTheBarrierHoldsUntilAllHaveArrivedAndRankZeroIsBound(t *testing.T) {
	f := newFixture(t, 2)
	f.plan()
	second := f.arrive(1)
	if f.open(); !held(second) {
		t.Fatal("a member passed alone")
	}
	first := f.arrive(0)
	if !held(first) {
		t.Fatal("a member passed before the record was written")
	}
	f.open()
	if annotations, err := first.Wait(t.Context()); err != nil || annotations["rank"] != "0" || !held(second) {
		t.Fatalf("rank 0 got %v and %v, or rank 1 did not wait for it", annotations, err)
	}
	first.Return(true)
	f.expectRelease(second, nil)
}

func TestOnlyWhatWasPlannedIsBound(t *testing.T) {
	f := newFixture(t, 3)
	f.plan()
	for pod, want := range map[PodRef]error{
		{"ns", "g-0", "g-0"}:    errWrongNode,
		{"other", "g-0", "g-0"}: errNoPlan,
		{"ns", "g-0", "forged"}: errNoPlan,
	} {
		if _, err := f.Arrive(pod, "n2"); !errors.Is(err, want) {
			t.Errorf("%v: got %v, want %v", pod, err, want)
		}
	}
}

func TestTheBarrierReleases(t *testing.T) {
	for why, cause := range map[error]func(*fixture){
		errHostTaken:  func(f *fixture) { f.occupy(f.planned(1)) },
		errMemberGone: func(f *fixture) { f.RemovePod(PodOf(f.pods[1], gang.Defaults{})) },
		errWithdrawn:  func(f *fixture) { f.Settle(f.View(key, nil), lifecycle.Usage{}, nil) },
		errRefused: func(f *fixture) {
			if f.Steer("g-1", "", []string{"elsewhere"}); f.seats["g-1"] == nil {
				f.Fatal("the first refusal was believed at once")
			}
			f.seats["g-1"].doubted = time.Now().Add(-f.config.BarrierTimeout)
			f.Steer("g-1", "", []string{"elsewhere"})
		},
		ErrNotLeading: func(f *fixture) { f.Resign() },
		errTimedOut: func(f *fixture) {
			p := f.gangs[key].plan
			p.moved = p.moved.Add(-time.Hour)
			f.lastCall = p.moved
			f.expire(p)
		},
	} {
		t.Run(why.Error(), func(t *testing.T) {
			f := newFixture(t, 2)
			f.plan()
			ticket := f.arrive(0)
			cause(f)
			f.expectRelease(ticket, why)
			f.expectReserved(0)
		})
	}
}

func TestARepeatedBindCallCountsOnce(t *testing.T) {
	f := newFixture(t, 2)
	f.plan()
	old := f.arrive(0)
	f.arrive(0)
	f.expectRelease(old, errSuperseded)
	old.Return(false)
	if f.View(key, nil).Plan.Stage != lifecycle.Reserved {
		t.Fatal("one member assembled a gang of two")
	}
	if f.arrive(1); f.View(key, nil).Plan.Stage != lifecycle.Assembled {
		t.Fatal("the old call took the new one with it")
	}
}

func TestASampleWithoutThePlannedNode(t *testing.T) {
	f := newFixture(t, 2*sampleSize)
	f.plan()
	f.Errands(key)
	var sample []string
	for i := range sampleSize {
		sample = append(sample, fmt.Sprintf("n%d", sampleSize+i))
	}
	sample = slices.DeleteFunc(append(sample, "n98", "n99"), func(node string) bool { return f.promises[node] != nil })
	if node, ok := f.Steer("g-0", "", sample); !ok || !slices.Contains(sample, node) {
		t.Errorf("among equal nodes the member got %q", node)
	}
	f.gangs[key].plan.request.Members[1].Prefer = f.planned(1)
	_, passed := f.Steer("g-1", "", sample)
	if errands := f.Errands(key); passed || len(errands) != 1 || errands[0].Nominate != f.planned(1) {
		t.Errorf("where the node matters: passed %t, errands %+v", passed, errands)
	}
}

func TestRoomPassesFromPlanToPodToKeptWithNoGap(t *testing.T) {
	f := newFixture(t, 2)
	f.plan()
	node, stranger := f.planned(0), podOf("stranger", "1")
	barred := func() bool { return len(f.Barred(stranger, []string{node})) == 1 }
	if !barred() {
		t.Error("planned room is not guarded")
	}
	f.arrive(0)
	f.arrive(1)
	f.open()
	running := lifecycle.Usage{Holds: true, Binding: true, Assigned: []place.Assignment{{Node: f.planned(0)}, {Rank: 1, Node: f.planned(1)}}}
	f.Settle(f.View(key, nil), running, nil)
	for rank, pod := range f.pods {
		pod.Spec.NodeName = f.planned(rank)
		pod.Annotations[gang.AnnotationRank], pod.Annotations[gang.AnnotationAttempt] = fmt.Sprint(rank), "0"
		f.set(pod)
	}
	if f.expectReserved(0); !barred() {
		t.Error("a scheduler that hears of a member's end first can give its room away")
	}

	stale := f.View(key, nil)
	f.RemovePod(PodOf(f.pods[0], gang.Defaults{}))
	if f.Settle(stale, running, nil); !barred() {
		t.Error("a decision that had not seen the pod go gave its room away")
	}
	if f.Settle(f.View(key, nil), lifecycle.Usage{}, nil); barred() {
		t.Error("room is kept that the gang gave up")
	}
	if woken := f.Reprieved(); len(woken) != 1 || woken[0].Name != "stranger" || len(f.Reprieved()) > 0 {
		t.Errorf("woken: %v", woken)
	}
}

func TestAStartIsCheckedAgainAtCommit(t *testing.T) {
	f := newFixture(t, 2)
	blocker := f.occupy("n0")
	f.plan()
	f.RemovePod(PodOf(blocker, gang.Defaults{}))
	round := f.Round()
	result := queue.Pass(f.config.Queue, round.Snapshot)
	f.occupy("n1")
	if f.Commit(round, result); len(result.Starts) != 1 || f.View(key, nil).Plan != nil {
		t.Errorf("starts %v became the plan %+v", result.Starts, f.View(key, nil).Plan)
	}
	f.expectReserved(0)
}

func TestSystemPodsAreNeverBarred(t *testing.T) {
	f := newFixture(t, 2)
	f.plan()
	for name, edit := range map[string]func(*corev1.Pod){
		"kube-system": func(p *corev1.Pod) { p.Namespace = metav1.NamespaceSystem },
		"DaemonSet": func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		},
		"higher priority": func(p *corev1.Pod) { p.Spec.Priority = new(int32(1)) },
	} {
		pod := podOf(name, "1")
		if edit(pod); len(f.Barred(pod, []string{"n0", "n1"})) > 0 {
			t.Errorf("%s is barred", name)
		}
	}
}

func TestAGangThatWasRefusedReservesNothingForAWhile(t *testing.T) {
	f := newFixture(t, 2)
	f.occupy("n0")
	if f.plan(); len(f.reservations) != 1 {
		t.Fatalf("the head of the queue has the reservations %v", f.reservations)
	}
	e := f.gangs[key]
	f.setBack(e, gang.ReasonSchedulerRefused, "")
	e.dispute.until = time.Time{}
	if f.plan(); len(f.reservations) != 0 || e.wait == nil {
		t.Errorf("reservations %v, answer %v", f.reservations, e.wait)
	}
}

func TestAPlanOutwaitsTheSchedulersBacklog(t *testing.T) {
	f := newFixture(t, 2)
	f.plan()
	f.arrive(0)
	p := f.gangs[key].plan
	p.moved = p.moved.Add(-f.config.BarrierTimeout)
	if f.expire(p); p.err != nil {
		t.Errorf("dropped while kube-scheduler was busy with other members: %v", p.err)
	}
	p.moved = p.moved.Add(-backlogFactor * f.config.BarrierTimeout)
	if f.expire(p); p.err == nil {
		t.Error("the wait has no bound")
	}
}

func TestAChangeOfAPlannedNode(t *testing.T) {
	f := newFixture(t, 3)
	f.plan()
	node := nodeOf(f.planned(0))
	node.Labels = map[string]string{"discovered": "later"}
	if f.SetNode(NodeOf(node)); f.View(key, nil).Plan == nil {
		t.Fatal("a label that matters to nobody cost the gang its plan")
	}
	node.Spec.Unschedulable = true
	if f.SetNode(NodeOf(node)); f.View(key, nil).Plan != nil {
		t.Fatal("the plan outlived a cordon")
	}
	if previous := f.Round().Previous; len(previous) != 1 || !previous[0].Head || previous[0].ID != idOf(key) {
		t.Errorf("the gang lost its turn: %+v", previous)
	}
}

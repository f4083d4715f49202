package binder_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/fixture"
)

const timeout = 10 * time.Second

var errWaits = errors.New("the call still waits")

// scene is a start of two pods, planned for n0 and n1. Time in it passes only by sleeping.
type scene struct {
	*testing.T
	*binder.Binder
	cache fixture.Cache
	env   *binder.Environment
	api   *api
	plan  binder.Plan
	pods  []*corev1.Pod
}

func play(t *testing.T, nodes int, edit func(*binder.Plan), test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, cache: fixture.New(nodes), api: &api{}, pods: fixture.Gang("g", 2)}
		s.cache.Subscribe(func(cache.Change) {})
		s.cache.Set(s.pods...)
		s.env = &binder.Environment{
			Cache: s.cache.Cache, Clock: clock.RealClock{}, Timeout: timeout, Reserved: func(node string) bool { return node == "n3" },
			Writer: binder.NewWriter(func(string) binder.Pods { return s.api }, clock.RealClock{}, logr.Discard()),
		}
		plan := binder.Plan{Gang: fixture.Key("g"), Members: fixture.Assign(s.pods), Placement: place.Placement{"n0", "n1"}, Nominate: make([]bool, 2)}
		for _, a := range plan.Members {
			plan.Request.Members = append(plan.Request.Members, place.Member{Demand: a.Demand})
		}
		if edit != nil {
			edit(&plan)
		}
		s.plan, s.Binder = plan, binder.Start(s.env, plan, func() {})
		defer s.Abort(binder.ErrNotLeading)
		test(s)
	})
}

// call makes a bind call, and gives a look at what has come of it.
func (s *scene) call(ctx context.Context, rank int, node string) func() error {
	done := make(chan error, 1)
	go func() { done <- s.Bind(ctx, fixture.Ref(s.pods[rank]), node) }()
	synctest.Wait()
	return func() error {
		synctest.Wait()
		select {
		case err := <-done:
			return err
		default:
			return errWaits
		}
	}
}

func (s *scene) arrive(rank int) func() error {
	return s.call(s.Context(), rank, fmt.Sprint("n", rank))
}

func (s *scene) open() {
	s.Open(map[types.UID]map[string]string{"g-0": {"rank": "0"}, "g-1": {"rank": "1"}})
	synctest.Wait()
}

func (s *scene) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *scene) confirm(rank int, node string) {
	s.cache.Set(fixture.Bound(s.pods[rank], rank, node))
	s.Confirm(s.cache.Pod(s.pods[rank].UID).Member)
}

// refuse leaves kube-scheduler's word on a pod.
func (s *scene) refuse(rank int, why string) {
	s.pods[rank].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: why}}
	s.cache.Set(s.pods[rank])
}

func (s *scene) expectState(want binder.State) {
	s.Helper()
	if got, _ := s.State(); got != want {
		s.Fatalf("the state is %d, want %d", got, want)
	}
}

func (s *scene) expectCall(call func() error, want error) {
	s.Helper()
	if err := call(); !errors.Is(err, want) {
		s.Fatalf("the bind call: got %v, want %v", err, want)
	}
}

func offer(nodes ...string) binder.Offer { return binder.Offer{Nodes: nodes} }

func TestTheBarrierHoldsUntilAllHaveArrivedAndTheLowestRankIsBound(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		second := s.arrive(1)
		s.open()
		s.expectCall(second, errWaits)
		first := s.arrive(0)
		s.expectState(binder.Assembled)
		s.expectCall(first, errWaits)

		s.api.answer = func(*corev1.Binding) error { s.api.answer = nil; return errors.New("try again") }
		s.open()
		s.expectCall(second, errWaits)
		s.pass(time.Second)
		s.expectCall(first, nil)
		s.expectCall(second, nil)
		if want := []string{"g-0 n0 0", "g-1 n1 1"}; !slices.Equal(s.api.written, want) {
			s.Errorf("written: %q, want %q", s.api.written, want)
		}
		s.confirm(0, "n0")
		s.confirm(0, "n0")
		s.expectState(binder.Binding)
		s.confirm(1, "n1")
		s.expectState(binder.Bound)
	})
}

func TestOnlyWhatWasPlannedIsBound(t *testing.T) {
	play(t, 3, nil, func(s *scene) {
		s.expectCall(s.call(s.Context(), 0, "n2"), binder.ErrWrongNode)
		s.pods[1].UID = "forged"
		s.expectCall(s.arrive(1), binder.ErrNoPlan)
	})
}

func TestAnAbortReleasesTheBarrier(t *testing.T) {
	for why, cause := range map[error]func(*scene){
		binder.ErrHostTaken:  func(s *scene) { s.cache.Set(fixture.Pod("other", 1, "n1")); s.Recheck("n1") },
		binder.ErrMemberGone: func(s *scene) { s.Remove("g-1") },
		binder.ErrWithdrawn:  func(s *scene) { s.confirm(1, "n1") },
		binder.ErrNotLeading: func(s *scene) { s.Abort(binder.ErrNotLeading) },
		binder.ErrTimedOut:   func(s *scene) { s.pass(timeout) },
		binder.ErrRefused: func(s *scene) {
			s.TakeUngates()
			s.Filter("g-1", offer("elsewhere"))
			s.expectState(binder.Filtering)
			if s.pass(timeout / 5); len(s.TakeUngates()) != 1 {
				s.Error("kube-scheduler is not asked a second time")
			}
			s.Filter("g-1", offer("elsewhere"))
			if result, _ := s.Result(); result.Refused.Node != "n1" || !slices.Equal(result.Feasible, []string{"elsewhere", "n0"}) {
				s.Errorf("the next plan learns %+v", result)
			}
		},
	} {
		t.Run(why.Error(), func(t *testing.T) {
			play(t, 2, nil, func(s *scene) {
				call := s.arrive(0)
				cause(s)
				s.expectCall(call, why)
				if s.open(); len(s.api.written) > 0 {
					s.Errorf("written: %q", s.api.written)
				}
			})
		})
	}
}

func TestABindCallThatComesAgainOrLeaves(t *testing.T) {
	play(t, 3, nil, func(s *scene) {
		old := s.arrive(0)
		s.arrive(0)
		s.expectCall(old, binder.ErrSuperseded)
		s.expectState(binder.Filtering)
		ctx, hangUp := context.WithCancel(s.Context())
		second := s.call(ctx, 1, "n1")
		s.expectState(binder.Assembled)
		hangUp()
		s.expectCall(second, context.Canceled)
		s.expectState(binder.Filtering)
		if node, ok := s.Filter("g-1", offer("n2")); ok {
			s.Errorf("a member moved to %s, although the record may name its node", node)
		}
	})
}

func TestAMemberMovesToAnOfferedNode(t *testing.T) {
	play(t, 5, nil, func(s *scene) {
		if node, _ := s.Filter("g-0", offer("n1", "n3", "n4")); node != "n4" {
			s.Fatalf("moved to %q: n1 is its sibling's, and n3 is reserved", node)
		}
		if len(s.cache.Holding("n0")) != 0 || len(s.cache.Holding("n4")) != 1 {
			s.Error("the assumed room did not move with it")
		}
		s.expectCall(s.call(s.Context(), 0, "n4"), errWaits)
	})
}

func TestANodeThatMattersIsNominatedIfTheSampleLacksIt(t *testing.T) {
	prefer := func(plan *binder.Plan) { plan.Request.Members[1].Prefer = "n1" }
	play(t, 2*binder.SampleSize, prefer, func(s *scene) {
		var sample binder.Offer
		for i := range binder.SampleSize {
			sample.Nodes = append(sample.Nodes, fmt.Sprint("n", binder.SampleSize+i))
		}
		if len(s.TakeUngates()) != 2 || len(s.TakeUngates()) != 0 {
			s.Fatal("the ungates are not handed out once each")
		}
		_, passed := s.Filter("g-1", sample)
		if ungates := s.TakeUngates(); passed || len(ungates) != 1 || ungates[0].Nominate != "n1" {
			s.Errorf("passed %t, ungates %+v", passed, ungates)
		}
	})
}

func TestAChangeOfAPlannedNode(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		node := fixture.Node("n0")
		node.Labels = map[string]string{"discovered": "later"}
		s.cache.SetNode(cache.NodeOf(node))
		s.Recheck("n0")
		s.expectState(binder.Filtering)
		node.Spec.Unschedulable = true
		s.cache.SetNode(cache.NodeOf(node))
		s.Recheck("n0")
		s.expectState(binder.Aborted)
	})
}

func TestTimeOuts(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(*scene)
		// busy has kube-scheduler ask about other gangs all along.
		busy    bool
		after   time.Duration
		reason  gang.Reason
		message string
	}{
		"no scheduler calls": {setUp: func(*scene) {}, after: timeout, reason: gang.ReasonNoScheduler, message: "muster check"},
		"a member fits nowhere": {
			setUp: func(s *scene) { s.arrive(0); s.refuse(1, "0/2 nodes") }, busy: true, after: timeout, reason: gang.ReasonSchedulerRefused, message: "g-1: 0/2 nodes",
		},
		"kube-scheduler has a backlog": {setUp: func(s *scene) { s.arrive(0) }, busy: true, after: 6 * timeout, reason: gang.ReasonSchedulerRefused, message: "1 of 2"},
		"kube-scheduler backs off from an earlier release": {
			setUp: func(s *scene) { s.arrive(0); s.refuse(1, binder.ErrHostTaken.Error()) }, after: timeout + 10*time.Second, reason: gang.ReasonSchedulerRefused, message: "1 of 2",
		},
		"the record is not written": {setUp: func(s *scene) { s.arrive(0); s.arrive(1) }, after: timeout, reason: gang.ReasonBindFailed, message: "API server"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 2, nil, func(s *scene) {
				c.setUp(s)
				for range c.after / time.Second {
					if s.expectNotEnded(); c.busy {
						s.env.NoteCall()
					}
					s.pass(time.Second)
				}
				if result, _ := s.Result(); result.Reason != c.reason || !strings.Contains(result.Message, c.message) {
					s.Errorf("after %s: %+v", c.after, result)
				}
			})
		})
	}
}

func (s *scene) expectNotEnded() {
	s.Helper()
	if result, ended := s.Result(); ended {
		s.Fatalf("ended early: %+v", result)
	}
}

func TestAPodThatAskedForNodesGetsTimeForItsBackOff(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		s.Abort(binder.ErrWithdrawn)
		s.cache.Forget(fixture.Key("g"))
		s.refuse(0, "0/2 nodes are available: 2 Insufficient nvidia.com/gpu")
		s.plan.Waited = true
		s.Binder = binder.Start(s.env, s.plan, func() {})
		s.pass(timeout + time.Second)
		s.expectState(binder.Filtering)
		s.pass(timeout)
		s.expectState(binder.Aborted)
	})
}

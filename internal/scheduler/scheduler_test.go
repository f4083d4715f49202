package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/test/fixture"
)

const timeout = 10 * time.Second

// scene is a running scheduler, with the test as its controller. Time in it passes only by sleeping.
type scene struct {
	*testing.T
	*Scheduler
	cache fixture.Cache
	stop  func()

	mu sync.Mutex
	// protected answers FirstProtected.
	protected func() queue.ID
	evicted   []string
}

func play(t *testing.T, nodes int, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, cache: fixture.New(nodes), protected: func() queue.ID { return "" }}
		s.lead(queue.Pass)
		defer func() { s.stop() }()
		test(s)
	})
}

// lead begins a new term.
func (s *scene) lead(decide func(queue.Config, queue.Snapshot) queue.Result) {
	if s.stop != nil {
		s.stop()
	}
	config := Config{Queue: queue.DefaultConfig(), BarrierTimeout: timeout, Cache: s.cache.Cache, Clock: clock.RealClock{}, WallClock: clock.RealClock{}, Log: logr.Discard()}
	config.Queue.GPUs, config.Queue.PreemptUnlabelled = []corev1.ResourceName{fixture.GPU}, true
	s.Scheduler, _ = New(config, s)
	s.decide = decide
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Scheduler.Run(ctx) })
	s.stop = func() { cancel(); running.Wait(); s.Close() }
}

func (s *scene) GangChanged(gang.Key) {}

func (s *scene) FirstProtected(context.Context, []Victim) (queue.ID, error) {
	return s.protected(), nil
}

func (s *scene) Evict(_ context.Context, pod cache.PodRef, _ lifecycle.Preemption) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evicted = append(s.evicted, pod.Name)
	return nil
}

func (s *scene) look(name string) *Observation {
	synctest.Wait()
	return s.Observe(fixture.Key(name), nil)
}

func (s *scene) decideOn(o *Observation, usage lifecycle.Usage) {
	usage.Run = fixture.Run
	s.Update(o, usage, volumes.Needs{})
	synctest.Wait()
}

func wanting(o *Observation, pods []*corev1.Pod, priority int32) lifecycle.Usage {
	return lifecycle.Usage{Priority: priority, Want: &lifecycle.Want{Spec: o.Members[0].Spec, Assignments: fixture.Assign(pods), Since: time.Now()}}
}

func (s *scene) submit(name string, size int, priority int32) []*corev1.Pod {
	pods := fixture.Gang(name, size)
	s.cache.Set(pods...)
	o := s.look(name)
	s.decideOn(o, wanting(o, pods, priority))
	return pods
}

func (s *scene) running(name string, nodes ...string) ([]*corev1.Pod, lifecycle.Usage) {
	pods := fixture.Gang(name, len(nodes))
	for rank, node := range nodes {
		pods[rank] = fixture.Bound(pods[rank], rank, node)
	}
	s.cache.Set(pods...)
	usage := lifecycle.Usage{Holds: true, Started: time.Now(), Assigned: fixture.Assign(pods, nodes...)}
	s.decideOn(s.look(name), usage)
	return pods, usage
}

func (s *scene) expectPlan(name string, want bool) {
	s.Helper()
	if o := s.look(name); (o.Plan != nil) != want {
		s.Fatalf("%s has the plan %+v, and waits with %+v", name, o.Plan, o.Wait)
	}
}

func (s *scene) refuses(node string) bool {
	synctest.Wait()
	refused, _ := s.FilterUnlabelled(fixture.Pod("other", 1, ""), []string{node})
	return len(refused) > 0
}

// failStart has kube-scheduler find no node for a gang that has a plan.
func (s *scene) failStart(pods []*corev1.Pod) {
	pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/2 nodes"}}
	s.cache.Set(pods[0])
	time.Sleep(timeout)
	synctest.Wait()
}

func TestAGangStartsWhenRoomComesFree(t *testing.T) {
	play(t, 2, func(s *scene) {
		blocker := fixture.Pod("blocker", 1, "n0")
		s.cache.Set(blocker)
		s.submit("g", 2, 0)
		if s.expectPlan("g", false); s.look("g").Wait.Reason != gang.ReasonNoRoom || !s.refuses("n1") {
			s.Errorf("the head of the queue has no reservation: %+v", s.look("g").Wait)
		}
		s.cache.Remove(blocker)
		s.expectPlan("g", true)
		if len(s.TakeWakeUps()) > 0 || !s.refuses("n0") {
			s.Error("assumed room is open to other pods")
		}
		s.decideOn(s.look("g"), lifecycle.Usage{})
		if woken := s.TakeWakeUps(); len(woken) != 1 || len(s.TakeWakeUps()) > 0 || s.cache.Held() > 0 {
			s.Errorf("the gang withdrew: woken %v, held %d", woken, s.cache.Held())
		}
	})
}

func TestSomePodsAreNeverRefused(t *testing.T) {
	play(t, 2, func(s *scene) {
		s.submit("g", 2, 0)
		for name, edit := range map[string]func(*corev1.Pod){
			"kube-system": func(p *corev1.Pod) { p.Namespace = metav1.NamespaceSystem },
			"DaemonSet": func(p *corev1.Pod) {
				p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
			},
			"higher priority": func(p *corev1.Pod) { p.Spec.Priority = new(int32(1)) },
		} {
			pod := fixture.Pod(name, 1, "")
			edit(pod)
			if refused, _ := s.FilterUnlabelled(pod, []string{"n0", "n1"}); len(refused) > 0 || !s.MayPreemptOn(pod, "n0", nil) {
				s.Errorf("%s is refused", name)
			}
		}
	})
}

func TestAMembersRoomIsGuardedBeforeItsEndIsSeen(t *testing.T) {
	play(t, 1, func(s *scene) {
		if s.running("g", "n0"); !s.refuses("n0") {
			s.Error("a kube-scheduler that hears of a member's end first can give its room away")
		}
	})
}

func TestAStartIsCheckedAgainstWhatHappenedDuringThePass(t *testing.T) {
	play(t, 2, func(s *scene) {
		// This also shows that the solver runs with nothing locked.
		s.lead(func(c queue.Config, in queue.Snapshot) queue.Result {
			s.cache.Set(fixture.Pod("quick", 1, "n1"))
			s.FilterMember(fixture.Key("g"), "g-0", binder.Offer{})
			return queue.Pass(c, in)
		})
		s.submit("g", 2, 0)
		if s.expectPlan("g", false); s.cache.Held() > 0 {
			s.Errorf("%d assignments are held", s.cache.Held())
		}
	})
}

func TestAnAbortedStartKeepsItsPlaceAtTheHead(t *testing.T) {
	play(t, 2, func(s *scene) {
		s.submit("large", 2, 0)
		s.submit("small", 1, 0)
		s.cache.Set(fixture.Pod("quick", 1, "n1"))
		s.expectPlan("large", false)
		s.expectPlan("small", false)
	})
}

func TestTheLoopSurvivesAPanic(t *testing.T) {
	play(t, 1, func(s *scene) {
		var once sync.Once
		s.lead(func(c queue.Config, in queue.Snapshot) queue.Result {
			once.Do(func() { panic("a fault in the queue") })
			return queue.Pass(c, in)
		})
		s.submit("g", 1, 0)
		s.expectPlan("g", false)
		time.Sleep(longestPause)
		s.expectPlan("g", true)
	})
}

func TestTheBackoffDoublesAndOutlastsTheLeader(t *testing.T) {
	play(t, 2, func(s *scene) {
		pods := s.submit("g", 2, 0)
		for _, delay := range []time.Duration{firstDelay, 2 * firstDelay} {
			s.failStart(pods)
			time.Sleep(delay - time.Millisecond)
			s.expectPlan("g", false)
			time.Sleep(time.Millisecond)
			s.expectPlan("g", true)
		}
		s.failStart(pods)
		record := &gang.Record{State: gang.State{Run: fixture.Run, Backoff: s.look("g").Backoff}}
		s.lead(queue.Pass)
		o := s.Observe(fixture.Key("g"), record)
		s.decideOn(o, wanting(o, pods, 0))
		s.expectPlan("g", false)

		s.cache.Set(fixture.Pod("blocker", 1, "n0"))
		time.Sleep(restraintFactor*4*firstDelay - time.Millisecond)
		if s.refuses("n1") || s.look("g").Wait == nil {
			s.Errorf("a gang that was refused has room reserved, or is not in the queue: %+v", s.look("g").Wait)
		}
		if time.Sleep(time.Millisecond); !s.refuses("n1") {
			s.Error("it never gets a reservation again")
		}
	})
}

func TestAGangBacksOffWhenNoNodeIsLeftToTry(t *testing.T) {
	play(t, 2, func(s *scene) {
		s.submit("g", 1, 0)
		for range 2 {
			s.FilterMember(fixture.Key("g"), "g-0", binder.Offer{Nodes: []string{"unknown"}})
			time.Sleep(timeout / 5)
		}
		if o := s.look("g"); o.Backoff.Reason != gang.ReasonSchedulerRefused || o.Backoff.Failures != 1 {
			s.Errorf("with no node left to try: %+v", o.Backoff)
		}
	})
}

func TestTheQueueDoesNotWaitForAnEviction(t *testing.T) {
	play(t, 3, func(s *scene) {
		answer := make(chan queue.ID)
		s.protected = func() queue.ID { return <-answer }
		s.running("low", "n0", "n1")
		s.submit("high", 2, 1)
		if s.look("low").Preemption != nil {
			s.Error("the victim was told before its budgets were checked")
		}
		s.submit("higher", 1, 2)
		s.expectPlan("higher", true)
		if close(answer); s.look("low").Preemption == nil {
			s.Error("the victim is not told")
		}
	})
}

func TestAProtectedVictimIsSparedForAWhile(t *testing.T) {
	play(t, 1, func(s *scene) {
		var relented atomic.Bool
		s.protected = func() queue.ID {
			if relented.Load() {
				return ""
			}
			return "low"
		}
		s.cache.Set(fixture.Pod("low", 1, "n0"))
		s.submit("high", 1, 1)
		if wait := s.look("high").Wait; len(s.evicted) > 0 || wait.Reason == gang.ReasonPreempting {
			s.Errorf("evicted %v, and the preemptor waits with %+v", s.evicted, wait)
		}
		relented.Store(true)
		time.Sleep(3 * spareTime)
		if synctest.Wait(); !slices.Equal(s.evicted, []string{"low"}) {
			s.Errorf("evicted %v, want the victim once", s.evicted)
		}
	})
}

func TestClosingReleasesEverything(t *testing.T) {
	play(t, 3, func(s *scene) {
		running, _ := s.running("old", "n2")
		s.cache.Remove(running[0])
		pods := s.submit("g", 2, 0)
		node, _ := s.FilterMember(fixture.Key("g"), "g-0", binder.Offer{Nodes: []string{"n0", "n1"}})
		if err := s.Bind(s.Context(), cache.PodRef{Namespace: "other", Name: "g-0", UID: "g-0"}, node); !errors.Is(err, binder.ErrNoPlan) {
			s.Errorf("a pod of another name: %v", err)
		}
		done := make(chan error)
		go func() { done <- s.Bind(s.Context(), fixture.Ref(pods[0]), node) }()
		synctest.Wait()
		s.Close()
		if err := <-done; !errors.Is(err, binder.ErrNotLeading) || s.cache.Held() > 0 {
			s.Errorf("the bind call ended with %v, and %d assignments are held", err, s.cache.Held())
		}
	})
}

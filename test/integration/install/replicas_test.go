package install

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

func TestSchedulerMayCallOnlyTheFollower(t *testing.T) {
	s := clustertest.Parallel(t)
	s.AddNodes(s.Node("n").Nodes(2)...)
	_, follower := roles(s)
	var binds atomic.Int32
	defer s.Muster.Extender.Intercept(func(ctx context.Context, call faults.Call) []byte {
		if call.Namespace != s.Namespace {
			return nil
		}
		if call.Verb == faults.Bind {
			binds.Add(1)
		}
		reply, err := post(ctx, s.Muster.ClientTLS, follower.ExtenderURL+"/v1/"+call.Verb, call.Body)
		if err != nil {
			return []byte(err.Error())
		}
		return reply
	})()

	runGang(s, "train")

	if binds.Load() < 2 {
		t.Errorf("the follower took %d bind calls, want both", binds.Load())
	}
}

func checkRanks(s *clustertest.Scope, name string, size int) {
	s.T.Helper()
	for rank, pod := range s.WaitRunning(name, size) {
		if env := s.Env(pod); env["MUSTER_RANK"] != fmt.Sprint(rank) || env["MUSTER_SIZE"] != fmt.Sprint(size) {
			s.T.Errorf("%s is rank %s of %s, want %d of %d", pod.Name, env["MUSTER_RANK"], env["MUSTER_SIZE"], rank, size)
		}
	}
}

// One gang is at the barrier when the leader dies, one has half of its Bindings,
// and one is created while nobody leads.
func TestLeaderIsKilledMidGang(t *testing.T) {
	s := clustertest.Serial(t)
	s.AddNodes(s.Node("n").Nodes(4)...)
	leader, follower := roles(s)

	late := s.Hold(faults.Bind, "barrier-3")
	bindings := s.Inject(faults.Rule{Match: faults.Request{Verb: "create", Resource: "pods/binding"}, Skip: 2, Hold: true})
	s.CreatePods(slices.Concat(s.Gang("barrier").GPUs(1).Pods(4), s.Gang("torn").GPUs(1).Pods(4))...)
	s.WaitHeld(late, 1)
	s.WaitMembers("torn", 2, clustertest.Bound)
	leader.Kill()
	bindings.Lift()
	s.CreatePods(s.Gang("meanwhile").GPUs(1).Pods(4)...)

	if next, _ := roles(s); next != follower {
		t.Fatal("the follower did not take over")
	}
	checkRanks(s, "torn", 4)
	checkRanks(s, "meanwhile", 4)
	s.Must(s.NoneBound("barrier")())
	late.Release()
	checkRanks(s, "barrier", 4)
}

// roll replaces each replica while the other serves, the leader twice over.
func roll(ctx context.Context, s *clustertest.Scope) error {
	for range s.Muster.Replicas {
		leader, err := s.Muster.Leader(ctx)
		if err != nil {
			return err
		}
		child := leader.Child()
		leader.Terminate()
		if code := child.ExitCode(); code != 0 {
			return fmt.Errorf("SIGTERM ended a replica with the code %d:\n%s", code, leader.Tail(20))
		}
		if err := leader.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// during calls work over and over, until event has returned.
func during(s *clustertest.Scope, event func(context.Context) error, work func(round int)) {
	s.T.Helper()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = event(s.T.Context())
	}()
	s.T.Cleanup(func() { <-done })
	for round := 0; ; round++ {
		work(round)
		select {
		case <-done:
			s.Must(err)
			return
		default:
		}
	}
}

func TestRollingUpdateRefusesNoPodAndHarmsNoGang(t *testing.T) {
	s := clustertest.Serial(t)
	s.AddNodes(s.Node("n").Nodes(8)...)
	s.Create(s.Gang("steady").GPUs(1).Job(2))
	before := s.WaitRunning("steady", 2)

	during(s, func(ctx context.Context) error { return roll(ctx, s) }, func(round int) {
		name := fmt.Sprint("gang", round)
		s.CreatePods(s.Gang(name).Pods(3)...)
		checkRanks(s, name, 3)
	})

	for _, pod := range before {
		s.Must(s.Objects.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		s.Exit(pod, 0)
	}
	if record := s.WaitPhase("steady", gang.Succeeded); record.Attempt != 0 {
		t.Errorf("the running gang was restarted %d times", record.Attempt)
	}
}

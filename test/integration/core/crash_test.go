package core

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/gang"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
	"github.com/muster/muster/test/cluster/process"
)

// Each case stops a gang at another step, and returns what lets it go on. One
// kill then catches them all, which is also harder on Muster than one kill each.
func TestKilledMusterFinishesWhatItBegan(t *testing.T) {
	holdAt := func(rule faults.Rule, reached func(*ct.Scope)) func(*ct.Scope, func()) func() {
		return func(s *ct.Scope, create func()) func() {
			rule.Hold = true
			fault := s.Inject(rule)
			create()
			s.WaitHits(fault, 1)
			reached(s)
			return fault.Lift
		}
	}
	members := func(n int, state func(*corev1.Pod) bool) func(*ct.Scope) {
		return func(s *ct.Scope) { s.WaitMembers("train", n, state) }
	}
	steps := map[string]func(s *ct.Scope, create func()) (resume func()){
		"before the first ungating": holdAt(faults.Rule{Match: ungating("")}, members(3, ct.Gated)),
		"between two ungatings":     holdAt(faults.Rule{Match: ungating(""), Skip: 1}, members(1, ungated)),
		"before the record":         holdAt(faults.Rule{Match: faults.Request{Verb: faults.Write, Resource: "configmaps"}}, members(3, ct.Exists)),
		"before the first Binding":  holdAt(faults.Rule{Match: bindings}, members(3, ungated)),
		"between two Bindings":      holdAt(faults.Rule{Match: bindings, Skip: 1}, members(1, ct.Bound)),
		"between ungate and bind": func(s *ct.Scope, create func()) func() {
			hold := s.Hold(faults.Bind, "train")
			create()
			s.WaitHeld(hold, 3)
			return hold.Release
		},
		"while it runs": func(s *ct.Scope, create func()) func() {
			create()
			s.WaitRunning("train", 3)
			return func() {}
		},
	}
	scopes, pods := map[string]*ct.Scope{}, map[string][]string{}
	var resume []func()
	for name, step := range steps {
		s := alone(t, 3)
		if strings.Contains(name, "ungat") {
			s.KeepGates()
		}
		resume = append(resume, step(s, func() { s.Create(s.Gang("train").GPUs(8).Job(3)) }))
		scopes[name], pods[name] = s, distinct(each(s.WaitMembers("train", 3, ct.Exists), uidOf))
	}
	muster := ct.Shared(t).Muster
	muster.Kill()
	for _, resume := range resume {
		resume()
	}
	if err := muster.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	for name, s := range scopes {
		t.Logf("killed %s, in %s", name, s.Namespace)
		members := s.WaitRunning("train", 3)
		s.Equal("pods", distinct(each(members, uidOf)), pods[name])
		checkWiring(s, members)
		s.ExitAll(members, 0)
		s.WaitPhase("train", gang.Succeeded)
	}
}

func TestKilledMusterReleasesAGangThatCannotBeFinished(t *testing.T) {
	s := alone(t, 3)
	fault := s.Inject(faults.Rule{Match: bindings, Skip: 1, Hold: true})
	pods := s.Gang("train").GPUs(8).Pods(3)
	s.CreatePods(pods...)
	s.WaitMembers("train", 1, ct.Bound)
	s.Muster.Kill()
	fault.Lift()
	s.Delete(pods[2])
	s.Must(s.Muster.Start(t.Context()))
	s.WaitReason("train", gang.Failed, gang.ReasonMemberDeleted)
	s.WaitMembers("train", 0, ct.HoldsRoom)
	proveFree(s, 3)
}

func TestWhileMusterIsDown(t *testing.T) {
	s := alone(t, 2)
	s.Create(s.Gang("finishes").Job(2), s.Gang("fails").Job(2, noRetries))
	finishes, fails := s.WaitRunning("finishes", 2), s.WaitRunning("fails", 2)
	hold := s.Hold(faults.Bind, "released")
	s.CreatePods(s.Gang("released").Pods(2)...)
	s.WaitHeld(hold, 2)
	s.Muster.Kill()
	hold.Release()

	s.Create(s.Pod("plain").GPUs(1).Command("true").Job(2))
	s.WaitJob("plain", batchv1.JobComplete)
	if err := s.Objects.Create(t.Context(), s.Gang("refused").Pods(1)[0]); err == nil {
		t.Error("a member was created without the webhook")
	}
	s.Consistently(moment, s.NoneBound("released"))
	s.ExitAll(finishes, 0)
	s.Exit(fails[1], 3)
	s.WaitMembers("fails", 1, ct.Ended)

	s.Must(s.Muster.Start(t.Context()))
	checkWiring(s, s.WaitRunning("released", 2))
	s.WaitPhase("finishes", gang.Succeeded)
	s.WaitReason("fails", gang.Failed, gang.ReasonMemberFailed, fails[1].Name, "3")
	s.WaitJob("finishes", batchv1.JobComplete)
	s.WaitJob("fails", batchv1.JobFailed)
}

func TestNothingIsServedBeforeTheCachesAreFull(t *testing.T) {
	s := alone(t, 1)
	member := s.Gang("train").GPUs(8).Pods(1)[0]
	hold := s.Hold(faults.Bind, "train")
	s.Create(member)
	s.WaitHeld(hold, 1)
	s.Muster.Kill()
	hold.Release()
	// A Muster that planned from its empty cache of pods would take the node to be free.
	resident := runs(s, s.Pod("resident").GPUs(8).On(s.Nodes[0]))

	pods := s.Muster.API.Inject(faults.Rule{Match: faults.Request{Resource: "pods"}, Hold: true})
	defer pods.Lift()
	replica := s.Muster.Replicas[0]
	probe := func(path string) error {
		return process.HTTPProbe(http.DefaultClient, replica.HealthURL+path)(t.Context())
	}
	s.Must(replica.Launch())
	s.WaitHits(pods, 1)
	s.Eventually(func() error { return probe("/healthz") })
	s.Consistently(moment, func() error {
		if probe("/readyz") == nil {
			return errors.New("it is ready without its pods")
		}
		ctx, cancel := context.WithTimeout(t.Context(), moment)
		defer cancel()
		var result extenderv1.ExtenderFilterResult
		if call(ctx, s, faults.Filter, extenderv1.ExtenderArgs{Pod: member, NodeNames: &s.Nodes}, &result) == nil && result.NodeNames != nil && len(*result.NodeNames) > 0 {
			return fmt.Errorf("a member passes on %v", *result.NodeNames)
		}
		return nil
	})
	pods.Lift()
	s.Must(replica.WaitReady(t.Context()))
	s.WaitReason("train", gang.Queued, gang.ReasonNoRoom)
	s.Delete(resident)
	s.WaitRunning("train", 1)
}

func TestSchedulerKilledAtTheBarrier(t *testing.T) {
	s := alone(t, 3)
	late := s.Hold(faults.Bind, "train-2")
	s.CreatePods(s.Gang("train").GPUs(8).Pods(3)...)
	s.WaitHeld(late, 1)
	s.MusterScheduler.Kill()
	t.Cleanup(func() { s.Must(s.MusterScheduler.Start(context.Background())) })
	s.Must(s.NoneBound("train")())
	s.Must(s.MusterScheduler.Start(t.Context()))
	late.Release()
	checkWiring(s, s.WaitRunning("train", 3))
}

func TestGangSaysThatNoSchedulerRuns(t *testing.T) {
	s := alone(t, 2)
	s.RestartWith("--barrier-timeout=" + shortBarrier.String())
	s.MusterScheduler.Kill()
	t.Cleanup(func() { s.Must(s.MusterScheduler.Start(context.Background())) })
	pods := s.Gang("train").GPUs(8).Pods(2)
	s.CreatePods(pods...)
	s.WaitReason("train", gang.Queued, gang.ReasonNoScheduler, "muster check")
	s.Must(s.MusterScheduler.Start(t.Context()))
	s.Equal("pods", each(s.WaitRunning("train", 2), uidOf), each(pods, uidOf))
}

func TestDeletedRecordIsRebuiltFromThePods(t *testing.T) {
	s := ct.Parallel(t).WithNodes(2)
	s.Create(s.Gang("train").GPUs(8).Job(2))
	members := s.WaitRunning("train", 2)
	before := s.WaitPhase("train", gang.Running)
	s.Delete(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: gang.RecordName("train")}})
	s.Equal("shared values", s.WaitPhase("train", gang.Running).Values, before.Values)
	s.Must(s.Undisturbed(members...)())
	s.ExitAll(members, 0)
	if message := s.WaitPhase("train", gang.Succeeded).Message; !strings.Contains(message, "2 of 2") {
		t.Errorf("message %q", message)
	}
}

// The gang's pods go while nobody leads, so only its record says that their room is taken.
func TestANewLeaderWaitsForAGangThatItCannotReconcile(t *testing.T) {
	for name, writesRecover := range map[string]bool{"until it can": true, "but not for ever": false} {
		t.Run(name, func(t *testing.T) {
			s := alone(t, 2)
			s.Create(s.Gang("train").GPUs(8).StatefulSet(2))
			members := s.WaitRunning("train", 2)
			s.CreatePods(s.Gang("rival").GPUs(8).Pods(2)...)
			s.WaitPhase("rival", gang.Queued)

			s.Muster.Kill()
			s.Delete(members[0], members[1])
			s.WaitMembers("train", 0, ct.Exists)
			fault := s.Inject(faults.Rule{Match: faults.Request{Verb: faults.Write, Resource: "configmaps", Name: gang.RecordName("train")}, Code: 500})
			s.Must(s.Muster.Start(t.Context()))
			s.WaitHits(fault, 2)
			s.Consistently(moment, s.NoneBound("rival"))

			if writesRecover {
				fault.Lift()
				s.WaitRunning("train", 2)
				s.Must(s.NoneBound("rival")())
			} else {
				s.Muster.Advance(time.Minute)
				s.WaitRunning("rival", 2)
			}
		})
	}
}

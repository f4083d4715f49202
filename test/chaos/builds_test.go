package chaos

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/binaries"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

// TestObserverCatchesABrokenBuild builds Muster with one fault for each check, and gives each fault its chance.
func TestObserverCatchesABrokenBuild(t *testing.T) {
	t.Parallel()
	const brief = 2 * time.Second
	limits := Limits{PartlyBound: time.Hour, Unscheduled: time.Hour, Preemption: brief, Unbound: brief, Stale: brief / 2}
	members := func(s *ct.Scope, name string, size int) cluster.PodBuilder {
		return s.Gang(name).Label(LabelWorkload, name).Label(LabelSize, fmt.Sprint(size))
	}
	cases := []struct {
		want  Invariant
		fault binaries.Edit
		play  func(*ct.Scope)
	}{
		{HeadIsNotPassed, binaries.Edit{File: "internal/queue/reservation.go", Old: "if n == 0 {", New: "if n >= 0 {"}, func(s *ct.Scope) {
			s.WithNodes(2).CreatePods(members(s, "small", 1).GPUs(1).Pods(1)...)
			s.WaitRunning("small", 1)
			s.CreatePods(members(s, "head", 2).GPUs(8).Pods(2)...)
			s.WaitReason("head", gang.Queued, gang.ReasonNoRoom)
			s.Consistently(brief, s.NoneBound("head"))
			s.CreatePods(members(s, "later", 1).GPUs(1).Pods(1)...)
		}},
		{NoVainEviction, binaries.Edit{File: "internal/lifecycle/await.go", Old: "case d.lacksVolumes():", New: "case false:"}, func(s *ct.Scope) {
			s.WithNodes(1).CreatePods(members(s, "low", 1).GPUs(8).Pods(1)...)
			s.WaitRunning("low", 1)
			s.Consistently(brief, s.Undisturbed(s.Members("low")...))
			s.Create(cluster.NewVolumeClaim(s.Namespace, "data", "typo"))
			s.CreatePods(members(s, "high", 1).GPUs(8).Mount("data").Priority(s.PriorityClass(100)).Pods(1)...)
		}},
		{NoFalseSuccess, binaries.Edit{File: "internal/member/status.go", Old: "case removal != nil:", New: "case false:"}, func(s *ct.Scope) {
			s.WithNodes(1).Create(members(s, "train", 1).Shell("trap 'exit 0' TERM; echo ready; sleep 3600 & wait").Job(1))
			pod := s.WaitRunning("train", 1)[0]
			s.WaitLogged(pod)
			s.Delete(pod)
		}},
		{NoIdleDevice, binaries.Edit{File: "controller/claims.go", Old: "each(t.cache.Releases(),", New: "each(t.cache.Releases()[:0],"}, func(s *ct.Scope) {
			// One node, because kube-scheduler itself releases a claim that keeps its pod off some other node.
			pods := members(s.WithDeviceNodes(1), "train", 2).Claim(s.GPUTemplate(4)).Pods(2)
			hold := s.Hold(faults.Bind, pods[1].Name)
			s.CreatePods(pods...)
			s.Eventually(s.HoldDevices("train", 8))
			s.Delete(pods[1])
			hold.Release()
		}},
	}
	var edits []binaries.Edit
	for _, c := range cases {
		edits = append(edits, c.fault)
	}
	binary, err := binaries.BuildEdited(t.Context(), "./cmd/muster", t.TempDir(), edits, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	broken := ct.Start(t, cluster.Options{Binary: binary})
	for _, c := range cases {
		t.Run(fmt.Sprint("invariant ", int(c.want)), func(t *testing.T) {
			s := ct.NewScope(t, broken)
			observer := Observe(t.Context(), s.Client, s.Namespace)
			c.play(s)
			s.Eventually(func() error {
				violations := Judge(observer.History(), limits).Violations
				i := slices.IndexFunc(violations, func(v Violation) bool { return v.Invariant == c.want })
				if i < 0 {
					return fmt.Errorf("the violations are %v", violations)
				}
				t.Log(violations[i])
				return nil
			})
		})
	}
}

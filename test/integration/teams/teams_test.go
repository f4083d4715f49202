package teams_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/simulate"
	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestThreeTeamsBorrowReclaimAndFollowAChangeAcrossLeaders(t *testing.T) {
	red, blue, green := three(t, 4)
	red.share("teams:\n" + red.entry(16) + blue.entry(16) + green.entry(0))

	// The older gang is the one that borrows, which a new leader can only know from the records.
	first := red.run(red.gang("first"), 1, gang.Guaranteed)
	red.run(red.gang("borrower").Priority(red.PriorityClass(1000)), 2, gang.Borrowing)
	kept := red.run(red.gang("kept"), 1, gang.Guaranteed)
	red.ExitAll(first, 0)
	guest := green.run(green.gang("guest").Priority(green.PriorityClass(2000)), 1, gang.Borrowing)
	before := red.shows("16 24 16 0")
	red.prints("teams", red.name, "########········++++++++++++++++")
	red.changeLeader((*cluster.Replica).Kill)

	blue.run(blue.gang("owed"), 2, gang.Guaranteed)
	red.WaitEvent(gang.ReasonPreempted, "another team reclaims the room")
	red.WaitReason("borrower", gang.Queued, gang.ReasonNoRoom, "it would borrow")
	red.Consistently(aWhile, red.Undisturbed(kept...))
	green.Must(green.Undisturbed(guest...)())
	if after := red.shows("16 8 0 16"); after.GPUHours < before.GPUHours || before.GPUHours == 0 {
		t.Errorf("its GPU-hours went from %v to %v", before.GPUHours, after.GPUHours)
	}
	red.prints("describe borrower", "GPU-hours:", "running", "in attempts that were preempted")
	red.counts("muster_lost_gpu_seconds_total", "team", red.name)
	blue.counts("muster_gpu_seconds_total", "team", blue.name, "state", "running")

	red.share("teams:\n" + red.entry(24) + blue.entry(0) + green.entry(8))
	red.runsAs("borrower", 2, gang.Guaranteed)
	green.runsAs("guest", 1, gang.Guaranteed)
	blue.WaitReason("owed", gang.Queued, gang.ReasonNoRoom, "it would borrow")
	red.Must(red.Undisturbed(kept...)())
	green.Must(green.Undisturbed(guest...)())
}

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func TestWrongTeamsNeverComeIntoForce(t *testing.T) {
	red, blue, _ := three(t, 1)
	wrong := "teams:\n" + blue.entry(8, "weight: heavy")
	if err := red.apply(wrong); !strings.Contains(fmt.Sprint(err), "teams[0].weight") {
		t.Fatalf("got %v", err)
	}
	config, heard := rest.CopyConfig(red.Config), &warnings{}
	config.WarningHandler = heard
	listening, err := client.New(config, client.Options{})
	red.Must(err)
	red.Must(listening.Create(t.Context(), configMap("teams:\n"+red.entry(9000))))
	red.Equal("the warnings", len(*heard) == 1 && strings.Contains((*heard)[0], "add up to 9000"), true)

	red.share("teams:\n" + red.entry(8))
	red.Muster.Kill()
	red.Must(red.apply(wrong))
	red.Must(red.Muster.Start(t.Context()))
	red.counts("muster_teams_refused")
	red.Eventually(func() error {
		events, err := red.Client.CoreV1().Events(cluster.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=TeamsRefused"})
		if err == nil && (len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, "teams[0].weight")) {
			return fmt.Errorf("the events are %v", events.Items)
		}
		return err
	})
	blue.run(blue.gang("guest"), 1, gang.Borrowing)
	red.run(red.gang("owed"), 1, gang.Guaranteed)

	report := configMap("")
	report.Name = teams.ReportConfigMap
	if err := red.Objects.Patch(t.Context(), report, client.RawPatch(types.MergePatchType, []byte(`{"data":{"edited":"yes"}}`))); !apierrors.IsForbidden(err) {
		t.Errorf("even an administrator must not be able to edit the usage, but got %v", err)
	}
}

func TestABorrowerCannotMakeItselfImmune(t *testing.T) {
	red, blue, _ := three(t, 1)
	defer red.restoreClock()
	red.share("minRuntime: 1h\nreclaimGrace: 2s\nteams:\n" + red.entry(8))
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: blue.Namespace, Name: "keep"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{cluster.AppLabel: "guarded"}}},
	}
	blue.Create(budget)
	blue.Eventually(func() error {
		if blue.Refresh(budget); budget.Status.ObservedGeneration == 0 {
			return errors.New("the budget has no status")
		}
		return nil
	})
	blue.enqueue(blue.gang("guarded"), 1, gang.ReasonCannotBorrow, "PodDisruptionBudget keep")

	deaf := blue.gang("deaf").IgnoreSIGTERM(24 * time.Hour)
	pods := blue.run(deaf, 1, gang.Borrowing)
	red.enqueue(red.gang("owed"), 1, gang.ReasonNoRoom, "it would be guaranteed", "minimum run time of 1h")
	blue.Consistently(aWhile, blue.Undisturbed(pods...))
	red.Muster.Advance(time.Hour)
	red.runsAs("owed", 1, gang.Guaranteed)
}

func (t team) restoreClock() {
	t.Muster.Kill()
	t.Muster.ResetClock()
	t.Must(t.Muster.Start(t.T.Context()))
}

func refusedFor(text string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && strings.Contains(c.Message, text)
		})
	}
}

func TestUnlabelledPodsWaitAtTheCapAndSpareGuaranteedGangs(t *testing.T) {
	red, blue, green := three(t, 2)
	red.share("teams:\n" + red.entry(8) + blue.entry(0, "cap: {nvidia.com/gpu: 2}"))
	owed := red.run(red.gang("owed"), 1, gang.Guaranteed)

	blue.CreatePods(blue.Pod("notebook").GPUs(1).Select(clustertest.PoolLabel, blue.pool).Pods(4)...)
	var running []*corev1.Pod
	twoRun := func(waiting int) func() error {
		return func() error {
			running = clustertest.Where(blue.Pods(), clustertest.Running)
			if capped := clustertest.Where(blue.Pods(), refusedFor("over its cap")); len(running) != 2 || len(capped) != waiting {
				return fmt.Errorf("%d run, and %d wait at the cap", len(running), len(capped))
			}
			return nil
		}
	}
	blue.Eventually(twoRun(2))
	blue.shows("0 2 2 0")
	blue.Exit(running[0], 0)
	blue.Eventually(twoRun(1))
	blue.enqueue(blue.gang("more").GPUs(1), 1, gang.ReasonNamespaceCap, "team "+blue.name)

	urgent := green.Pod("urgent").GPUs(8).Select(clustertest.PoolLabel, green.pool).Select(corev1.LabelHostname, owed[0].Spec.NodeName).Priority(green.PriorityClass(1000))
	green.CreatePods(urgent.Pod())
	green.WaitPod("urgent", refusedFor("Insufficient"))
	red.Consistently(aWhile, red.Undisturbed(owed...))
}

func TestRunTimesAreLearnedAndOutliveALeader(t *testing.T) {
	red, _, _ := three(t, 2)
	defer red.restoreClock()
	for name, runtime := range map[string]time.Duration{"train-1": 10 * time.Hour, "eval-1": time.Hour} {
		pods := red.run(red.gang(name), 1, "")
		red.Muster.Advance(runtime)
		red.ExitAll(pods, 0)
		red.WaitPhase(name, gang.Succeeded)
	}
	log, err := os.Open(red.leader().LogFile)
	red.Must(err)
	defer log.Close()
	trace, err := simulate.ReadTrace(log)
	red.Must(err)
	if !slices.ContainsFunc(trace.Jobs, func(j simulate.Job) bool {
		return j.Name == red.Namespace+"/train-1" && j.GPUs == 8 && j.Duration.Round(time.Hour) == 10*time.Hour
	}) {
		t.Errorf("the log gives %+v", trace.Jobs)
	}
	red.changeLeader((*cluster.Replica).Terminate)

	train := red.run(red.gang("train-2"), 1, "")
	red.enqueue(red.gang("wide"), 2, gang.ReasonNoRoom)
	red.prints("describe wide", "a guess from earlier runs")
	red.enqueue(red.gang("train-3"), 1, gang.ReasonBehindOthers)
	eval := red.run(red.gang("eval-2"), 1, "")

	red.Muster.Advance(3 * time.Hour)
	red.Consistently(aWhile, red.Undisturbed(eval...))
	red.ExitAll(eval, 0)
	red.run(red.gang("filler").Set("preemptible", "true"), 1, "")
	red.ExitAll(train, 0)
	red.WaitRunning("wide", 2)
	red.WaitEvent(gang.ReasonPreempted, "it is preemptible")
}

//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
)

// steps is how many testdata/train.py takes. It holds after half of them.
const steps = 10

// A trainer is a Job that runs testdata/train.py across both nodes.
type trainer struct {
	*scenario
	job *batchv1.Job
	// hold is the file that lets a held trainer go on.
	hold string
}

// A report is a line that train.py prints.
type report struct {
	Event                string
	Time                 float64
	Rank, World, Attempt int
	Master               string
	FirstStep            int
	Weights              []float64
}

type option func(*trainer)

func (s *scenario) trainer(name string, options ...option) *trainer {
	s.Helper()
	t := &trainer{scenario: s, job: s.readJobs("testdata/job.yaml")[0]}
	t.job.Name = name
	for _, apply := range options {
		apply(t)
	}
	s.use(pytorch, t.pod())
	mount(t.pod(), absolute("testdata"), corev1.VolumeMount{Name: "workspace", MountPath: "/workspace", ReadOnly: true})
	s.spread(t.job)
	return t
}

func (t *trainer) pod() *corev1.PodSpec { return &t.job.Spec.Template.Spec }

func (t *trainer) start() *trainer {
	t.Helper()
	t.apply(t.job)
	return t
}

func size(pods int32) option {
	return func(t *trainer) { t.job.Spec.Completions, t.job.Spec.Parallelism = &pods, &pods }
}

func key(name, value string) option {
	return func(t *trainer) {
		metav1.SetMetaDataAnnotation(&t.job.Spec.Template.ObjectMeta, gang.Prefix+name, value)
	}
}

// torchrun gets no flag: the number of processes follows from the GPUs.
func torchrun(gpus int64) option {
	return func(t *trainer) {
		t.pod().Containers[0].Command = []string{"torchrun", "train.py"}
		setLimit(&t.pod().Containers[0], plentifulGPU, gpus)
	}
}

// shell stands in for the training, where only the gang matters.
func shell(script string) option {
	return func(t *trainer) { t.pod().Containers[0].Command = []string{"sh", "-c", script} }
}

func hostNetwork(t *trainer) { t.pod().HostNetwork = true }

// everyScarceGPU leaves none of that kind in the cluster.
func everyScarceGPU(t *trainer) {
	t.pod().Containers[0].Resources.Limits = nil
	setLimit(&t.pod().Containers[0], scarceGPU, 1)
}

func endlessSidecar(t *trainer) {
	t.pod().Containers = append(t.pod().Containers, corev1.Container{Name: "sidecar", Command: []string{"sleep", "infinity"}})
}

// held stops half-way, with a checkpoint, until release.
func held(t *trainer) {
	t.hold = filepath.Join(t.TempDir(), "hold")
	mount(t.pod(), filepath.Dir(t.hold), corev1.VolumeMount{Name: "shared", MountPath: "/shared"})
	t.pod().Containers[0].Env = []corev1.EnvVar{{Name: "HOLD", Value: "/shared/hold"}}
}

func (t *trainer) release() {
	t.Helper()
	t.must(os.WriteFile(t.hold, nil, 0o644))
}

// reports are those of one event in the logs of the Job's pods, by rank.
func (t *trainer) reports(event string) []report {
	t.Helper()
	var reports []report
	for _, pod := range t.pods(t.job.Name) {
		if pod.Spec.NodeName == "" {
			continue // An elastic Job's replacement, which never had room.
		}
		log, err := t.log(&pod)
		t.must(err)
		for line := range strings.Lines(log) {
			var r report
			if json.Unmarshal([]byte(line), &r) == nil && r.Event == event {
				reports = append(reports, r)
			}
		}
	}
	slices.SortStableFunc(reports, func(a, b report) int { return a.Rank - b.Rank })
	return reports
}

// awaitHolding waits until all ranks of a world of that size hold in that attempt.
func (t *trainer) awaitHolding(world, attempt int) {
	t.Helper()
	t.await(fmt.Sprintf("%d ranks of %s to hold in attempt %d", world, t.job.Name, attempt), func() error {
		record, err := t.record(t.job.Name)
		if err != nil {
			return err
		}
		if record.Attempt > attempt {
			t.Fatalf("%s is in attempt %d, want %d; the last failure was %+v", t.job.Name, record.Attempt, attempt, record.Failure)
		}
		holding, err := filepath.Glob(fmt.Sprintf("%s-attempt%d-world%d-rank*", t.hold, attempt, world))
		t.must(err)
		if len(holding) < world {
			return fmt.Errorf("%d do, and the gang is %s: %s", len(holding), record.Phase, record.Message)
		}
		return nil
	})
}

// weights are what train.py ends with when rank r took part in taken[r] steps.
func weights(taken ...int) []float64 {
	w := make([]float64, 4)
	for rank, n := range taken {
		w[rank] = float64(rank+1) * (1 - math.Exp2(-float64(n)))
	}
	return w
}

// awaitTrained waits for a run in which nothing went wrong.
func (t *trainer) awaitTrained(world int) {
	t.Helper()
	t.awaitResult(report{World: world, Weights: weights(slices.Repeat([]int{steps}, world)...)})
	t.wantBothNodes()
}

// awaitResult waits for success, and checks that each rank reported this result once, with the same weights as the others.
func (t *trainer) awaitResult(result report) {
	t.Helper()
	t.awaitSuccess(t.job.Name, result.Attempt, t.job.Name)
	want := make([]report, result.World)
	for rank := range want {
		want[rank] = result
		want[rank].Rank = rank
	}
	got := t.reports("trained")
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(report{}, "Event", "Time", "Master"), cmpopts.EquateApprox(0, 1e-5)); diff != "" {
		t.Fatalf("results of %s (-want +got):\n%s", t.job.Name, diff)
	}
	for _, r := range got {
		if !slices.Equal(r.Weights, got[0].Weights) {
			t.Errorf("rank %d has the weights %v, and rank 0 has %v", r.Rank, r.Weights, got[0].Weights)
		}
	}
}

// wantMaster checks the address at which every rank met the others.
func (t *trainer) wantMaster(address string) {
	t.Helper()
	for _, r := range t.reports("trained") {
		if r.Master != address {
			t.Errorf("rank %d had the master %q, want %q", r.Rank, r.Master, address)
		}
	}
}

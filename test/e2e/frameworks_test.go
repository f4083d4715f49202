//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/e2e/rig"
)

// TestFrameworks runs the manifests and scripts of examples/ on the real frameworks.
func TestFrameworks(t *testing.T) {
	install(t, bundledScheduler)
	inParallel(t, []namedScenario{
		{"tensorflow", trains("tensorflow/job.yaml", tensorflow, 2)},
		{"tensorflow with a parameter server", parameterServer},
		{"tensorflow with an evaluator", evaluator},
		{"jax", trains("jax/job.yaml", jax, 2)},
		{"xgboost", trains("xgboost/job.yaml", xgboost, 2)},
		{"lightning", trains("lightning/job.yaml", lightning, 4)},
		{"accelerate", trains("accelerate/job.yaml", lightning, 2)},
		{"open mpi", overSSH(mpi)},
		{"mpich", overSSH(mpich)},
		{"torchrun", trains("pytorch/job.yaml", pytorch, 4)},
		{"pytorch without a launcher", trains("pytorch/python.yaml", pytorch, 2)},
		{"pytorch over dns", trains("pytorch/dns.yaml", pytorch, 2)},
		{"pytorch on the host network", trains("pytorch/host-network.yaml", pytorch, 2)},
		{"elastic pytorch", trains("pytorch/elastic.yaml", pytorch, 4)},
	})
}

var resultLine = regexp.MustCompile(`rank=\d+ world=\d+ sum=\d+ weights=(\w+)`)

func trains(manifest string, e environment, world int) func(*scenario) {
	return func(s *scenario) { s.wantResults(s.runExample(manifest, e), world) }
}

// wantResults expects each rank to print the sum of rank + 1 over all, and the same hash of its weights.
func (s *scenario) wantResults(logs string, world int) {
	s.Helper()
	got := resultLine.FindAllString(logs, -1)
	if len(got) == 0 {
		s.Fatal("no rank printed a result")
	}
	var want []string
	for rank := range world {
		want = append(want, fmt.Sprintf("rank=%d world=%d sum=%d weights=%s", rank, world, world*(world+1)/2, resultLine.FindStringSubmatch(logs)[1]))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("results (-want +got):\n%s", diff)
	}
}

// The evaluator builds the workers' strategy, which needs its own task in the cluster.
func evaluator(s *scenario) {
	if logs := s.runExample("tensorflow/evaluator.yaml", tensorflow); !strings.Contains(logs, "evaluator sum=1") {
		s.Error("the evaluator printed no result")
	}
}

func parameterServer(s *scenario) {
	const want = "workers=2 sum=3 on=/job:ps/"
	if logs := s.runExample("tensorflow/parameter-server.yaml", tensorflow); !strings.Contains(logs, want) {
		s.Errorf("the chief did not print %q", want)
	}
}

// overSSH makes the key as the manifest says.
func overSSH(e environment) func(*scenario) {
	return func(s *scenario) {
		key := filepath.Join(s.TempDir(), "id_ed25519")
		_, err := rig.Run(exec.Command(filepath.Join(e.dir(), "bin", "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key))
		s.must(err)
		s.kubectl("create", "secret", "generic", "mpi-ssh", "--from-file", key, "--from-file", key+".pub")
		trains("mpi/job.yaml", e, 2)(s)
	}
}

// runExample does what examples/README.md says, and returns the logs once the
// gang has succeeded. Only the image, its mounts and the resources are adapted.
func (s *scenario) runExample(manifest string, e environment) string {
	s.Helper()
	examples, folder := absolute("../../examples"), filepath.Dir(manifest)
	s.kubectl("create", "configmap", folder, "--from-file", filepath.Join(examples, folder))

	jobs := s.readJobs(filepath.Join(examples, manifest))
	var objects []runtime.Object
	var names []string
	for _, job := range jobs {
		s.use(e, &job.Spec.Template.Spec)
		s.spread(job)
		objects, names = append(objects, job), append(names, job.Name)
	}
	s.apply(objects...)

	name := jobs[0].Spec.Template.Labels[gang.Label]
	if name == gang.Auto {
		name = jobs[0].Name
	}
	s.awaitSuccess(name, 0, names...)
	s.wantBothNodes()

	var logs strings.Builder
	for _, job := range names {
		for _, pod := range s.pods(job) {
			log, err := s.log(&pod)
			s.must(err)
			logs.WriteString(log)
		}
	}
	return logs.String()
}

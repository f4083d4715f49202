//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/e2e/rig"
)

// The survivor crashes when its peer goes, which must not count as a second fault.
func jobRestarts(s *scenario) {
	t := s.trainer("train", held).start()
	t.awaitHolding(2, 0)

	s.kubectl("delete", "pod", s.pods("train")[1].Name, "--wait=false")
	t.awaitHolding(2, 1)
	t.release()
	t.awaitResult(report{World: 2, Attempt: 1, FirstStep: steps / 2, Weights: weights(steps, steps)})
}

// Every rank exits with 0, also the one whose node is not drained.
func drainIsSurvived(s *scenario) {
	const name = "checkpoint"
	example, shared := absolute("../../examples/checkpoint"), s.TempDir()
	s.kubectl("create", "configmap", name, "--from-file", example)
	job := s.readJobs(filepath.Join(example, "job.yaml"))[0]
	pod := &job.Spec.Template.Spec
	pod.Volumes[1].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: shared}}
	// The first attempt must not finish before the drain, however slow that is.
	setSteps := func(steps int) { s.must(os.WriteFile(filepath.Join(shared, "steps"), fmt.Append(nil, steps), 0o644)) }
	setSteps(1_000_000)
	pod.Containers[0].Command = append([]string{"sh", "-c", `echo "until $MUSTER_DEADLINE"; STEPS=$(cat /checkpoints/steps) exec "$@"`, "sh"}, pod.Containers[0].Command...)
	s.use(pytorch, pod)
	s.spread(job)
	s.apply(job)
	s.awaitPhase(name, gang.Running)
	s.await("both ranks to train", func() error {
		if logs := s.muster("logs", name); strings.Count(logs, "starting at step 0") < 2 {
			return fmt.Errorf("they say %q", logs)
		}
		return nil
	})

	node := s.pods(name)[1].Spec.NodeName
	defer s.kubectl("uncordon", node)
	s.kubectl("drain", node, "--pod-selector", gang.Label)
	s.awaitPhase(name, gang.Queued)
	log := s.muster("logs", name, "--failed")
	saved := regexp.MustCompile(`until 20\d\d-.*Z\n(?s:.*)saved step (\d+)\n$`).FindStringSubmatch(strings.TrimSpace(log) + "\n")
	if saved == nil {
		s.Fatalf("rank 0 did not know its deadline, or did not save last: %q", log)
	}
	step, _ := strconv.Atoi(saved[1])
	setSteps(step + 5)
	s.kubectl("uncordon", node)

	s.awaitSuccess(name, 1, name)
	log = s.muster("logs", name)
	if strings.Count(log, fmt.Sprintln("starting at step", step)) != 2 || !strings.Contains(log, fmt.Sprint("[1] finished at step ", step+5)) {
		s.Errorf("the ranks did not go on from step %d:\n%s", step, log)
	}
	if completions := s.kubectl("get", "job", name, "--output=jsonpath={.status.succeeded}"); strings.TrimSpace(completions) != "2" {
		s.Errorf("the Job shows %q completions", completions)
	}
}

// The sidecar ignores SIGTERM, so crash-grace has the culprit's pod deleted.
func logEndIsKept(s *scenario) {
	script := `[ $MUSTER_ATTEMPT = 1 ] && exit; [ $MUSTER_RANK = 0 ] && exec sleep infinity; seq 1000; echo Traceback; exit 1`
	s.trainer("train", shell(script), endlessSidecar, key("containers", "train"), key("crash-grace", "1s"), func(t *trainer) {
		t.pod().TerminationGracePeriodSeconds = new(int64(5))
	}).start().awaitSuccess("train", 1, "train")
	if log := s.muster("logs", "train", "--failed"); !strings.Contains(log, "999\n1000\nTraceback") || strings.Contains(log, "\n500\n") {
		s.Errorf("want only the end of the log, got %q", log)
	}
}

func elasticJobShrinks(s *scenario) {
	t := s.trainer("train", size(3), key("min-size", "2"), torchrun(1), held).start()
	t.awaitHolding(3, 0)

	// The pod goes along with its slot, so that the Job's replacement has no room.
	pods := s.pods("train")
	survivors, lost := pods[:2], pods[2]
	for _, node := range rig.Nodes {
		elsewhere := func(p corev1.Pod) bool { return p.Spec.NodeName != node.Name }
		s.must(cluster.Advertise(s.Context(), node.Name, s.slot("train"), len(slices.DeleteFunc(slices.Clone(survivors), elsewhere))))
	}
	s.kubectl("delete", "pod", lost.Name, "--wait=false")

	t.awaitHolding(2, 0)
	t.release()
	t.awaitResult(report{World: 2, FirstStep: steps / 2, Weights: weights(steps, steps, steps/2)})
	for _, before := range survivors {
		if !slices.ContainsFunc(s.pods("train"), func(p corev1.Pod) bool { return p.UID == before.UID && p.Status.Phase == corev1.PodSucceeded }) {
			s.Errorf("pod %s did not carry on to the end", before.Name)
		}
	}
}

//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/manifests"
	"github.com/muster/muster/test/e2e/rig"
)

// TestUninstall has Helm run the chart's hook on a real kubelet, while a routed pod is pending and a gang is half finished.
func TestUninstall(t *testing.T) {
	install(t, bundledScheduler)
	s := newScenario(t)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "notebook"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: pytorch.image().Name}}},
	}
	setLimit(&pod.Spec.Containers[0], scarceGPU, 2) // No node has two.
	pods := cluster.Client.CoreV1().Pods(s.namespace)
	s.await("GPU pods to be routed", func() error {
		admitted, err := pods.Create(s.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && admitted.Spec.SchedulerName != "muster-gpu" {
			err = fmt.Errorf("one goes to %s", admitted.Spec.SchedulerName)
		}
		return err
	})
	_, err := pods.Create(s.Context(), pod, metav1.CreateOptions{})
	s.must(err)

	gangJob := s.trainer("train", held, shell(`[ $MUSTER_RANK = 1 ] || until [ -e $HOLD ]; do sleep 0.2; done`)).start()
	s.await("rank 1 to finish", func() error {
		record, err := s.record("train")
		if err == nil && len(record.State.Done) == 0 {
			err = fmt.Errorf("the gang is %s", record.Phase)
		}
		return err
	})

	out, err := cluster.Tool("helm", "uninstall", "muster", "--namespace", manifests.DefaultNamespace).CombinedOutput()
	s.Log(string(out))
	s.must(err)
	installed = ""
	log, err := rig.Run(cluster.Tool("kubectl", "logs", "--namespace", manifests.DefaultNamespace, "job/muster-uninstall"))
	s.must(err)
	if !strings.Contains(log, "Stopped routing") || !strings.Contains(log, "Stopped Muster") || !strings.Contains(log, s.namespace+"/notebook: ") {
		s.Errorf("the hook says: %s", log)
	}
	gangJob.release()
	s.kubectl("wait", "job/train", "--for=condition=Complete", "--timeout=2m")
	if pods := s.pods("train"); len(pods) != 2 || pods[0].Annotations[gang.AnnotationRank]+pods[1].Annotations[gang.AnnotationRank] != "01" {
		s.Errorf("the Job has run other pods than the gang's two: %s", s.kubectl("get", "pods"))
	}
	s.awaitReplicas("muster", 0)
	s.awaitReplicas("muster-scheduler", 0)
	if left := s.kubectl("get", "mutatingwebhookconfigurations,clusterroles,clusterrolebindings", "--output=name"); strings.Contains(left, "muster") {
		s.Errorf("something of Muster's is left among:\n%s", left)
	}
}

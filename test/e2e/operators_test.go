//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/test/cluster/operator"
	"github.com/muster/muster/test/e2e/rig"
)

// waitForMaster stands in for the training operator's init container, whose image the nodes lack.
const waitForMaster = `
- name: init-pytorch
  image: {{.InitContainerImage}}
  command: [sh, -c, 'until getent hosts {{.MasterAddr}}; do sleep 1; done']
  volumeMounts: [{name: usr, mountPath: /usr}]`

// TestOperators trains with real PyTorch through the examples of two operators.
func TestOperators(t *testing.T) {
	if os.Getenv("OPERATORS") == "" {
		t.Skip("make e2e-operators runs it")
	}
	install(t, bundledScheduler)
	template := filepath.Join(t.TempDir(), "init.yaml")
	if err := os.WriteFile(template, []byte(waitForMaster), 0o600); err != nil {
		t.Fatal(err)
	}
	for o, flags := range map[*operator.Operator][]string{
		operator.JobSet:   nil,
		operator.Training: {"--pytorch-init-container-template-file=" + template, "--pytorch-init-container-image=" + pytorch.image().Name},
	} {
		if _, err := o.Start(context.Background(), cluster.ControlPlane, nil, flags...); err != nil {
			t.Fatal(err)
		}
	}
	inParallel(t, []namedScenario{
		{"a JobSet", func(s *scenario) { s.trainThrough("jobset", 4) }},
		{"a PyTorchJob", func(s *scenario) { s.trainThrough("pytorchjob", 2) }},
	})
}

// trainThrough runs an example with one process a pod, on both nodes.
func (s *scenario) trainThrough(name string, pods int) {
	s.kubectl("create", "configmap", "pytorch", "--from-file", absolute("../../examples/pytorch"))
	objects, err := operator.Read(absolute("../../examples/operators/" + name + ".yaml"))
	s.must(err)
	object := objects[0]
	if name == "pytorchjob" {
		s.must(unstructured.SetNestedField(object.Object, "1", "spec", "nprocPerNode"))
	}
	s.must(operator.EditTemplates(object.Object, func(t *corev1.PodTemplateSpec) {
		s.use(pytorch, &t.Spec)
		setLimit(&t.Spec.Containers[0], plentifulGPU, 1)
		setLimit(&t.Spec.Containers[0], s.slot(name), 1)
	}))
	for _, node := range rig.Nodes {
		s.must(cluster.Advertise(s.Context(), node.Name, s.slot(name), pods/2))
	}
	s.apply(object)
	s.awaitSuccess(name, 0)
	s.wantBothNodes()

	s.wantResults(s.muster("logs", name), pods)
}

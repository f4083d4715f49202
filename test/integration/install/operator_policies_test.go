package install

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster/clustertest"
)

func TestMusterIsConfinedOnOperatorsObjects(t *testing.T) {
	s := clustertest.Parallel(t)
	create := func(format string, args ...any) *unstructured.Unstructured {
		object := objectOf(format, args...)
		s.Eventually(func() error { return s.Objects.Create(t.Context(), object) })
		return object
	}
	serve(s, "kubeflow.org", "pytorchjobs", "PyTorchJob")
	const job = `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {namespace: %s, name: %s}, spec: {
		pytorchReplicaSpecs: {Worker: {replicas: 2, template: {metadata: {labels: {%s}}, spec: {containers: [{name: pytorch}]}}}}}}`
	optedIn, other := create(job, s.Namespace, "train", "muster.dev/gang: auto"), create(job, s.Namespace, "other", "")

	muster := client.NewDryRunClient(clientFor(s.Muster.Config))
	const suspend = `{"spec":{"runPolicy":{"suspend":true}},"metadata":{"annotations":{"status.muster.dev/suspended":"train"}}}`
	try := func(object *unstructured.Unstructured, patch, refusal string) {
		expect(t, patch, muster.Patch(t.Context(), object.DeepCopy(), client.RawPatch(client.Merge.Type(), []byte(patch))), refusal)
	}
	try(optedIn, suspend, allowed)
	try(optedIn, `{"spec":{"runPolicy":{"backoffLimit":1}}}`, "may change only suspend")
	try(optedIn, `{"spec":{"pytorchReplicaSpecs":{"Worker":{"replicas":1}}}}`, "may change only suspend")
	try(optedIn, `{"metadata":{"labels":{"a":"b"}}}`, "only its own annotations")
	try(other, suspend, "only objects with a pod template that has the label")
	expect(t, "deleting it", muster.Delete(t.Context(), optedIn), "cannot delete")
}

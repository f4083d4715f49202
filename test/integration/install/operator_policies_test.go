package install

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/test/cluster/clustertest"
)

func TestMusterIsConfinedOnOperatorsObjects(t *testing.T) {
	s := clustertest.Parallel(t)
	create := func(format string, args ...any) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		s.Must(yaml.Unmarshal(fmt.Appendf(nil, format, args...), object))
		s.Eventually(func() error { return s.Objects.Create(t.Context(), object) })
		return object
	}
	create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pytorchjobs.kubeflow.org}, spec: {
		group: kubeflow.org, scope: Namespaced, names: {kind: PyTorchJob, plural: pytorchjobs},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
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

package workload

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A TrainJob makes a JobSet of its own name, whose adapter serves its pods. Their
// templates, and so the label, are in a runtime, which is only checked at admission.
var trainer = schema.GroupVersion{Group: "trainer.kubeflow.org", Version: "v1alpha1"}

type trainingRuntime struct {
	Spec struct {
		Template jobSet `json:"template"`
	} `json:"spec"`
}

func init() {
	read := decoded(func(runtime *trainingRuntime) *blueprint {
		b := runtime.Spec.Template.blueprint("spec.template.spec")
		// The number of nodes is each TrainJob's own.
		b.wired, b.resizes = true, true
		return b
	})
	registerOperator(trainer.WithKind("TrainingRuntime"), "trainingruntimes", Kind{Operator: &Operator{read: read}})
	registerOperator(trainer.WithKind("ClusterTrainingRuntime"), "clustertrainingruntimes", Kind{Operator: &Operator{read: read}})
}

func isOfTrainJob(set metav1.Object) bool {
	return controlledBy(set, trainer.WithKind("TrainJob")) != ""
}

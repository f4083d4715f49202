package workload

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

const kubeflowPrefix = "training.kubeflow.org/"

// kubeflowReplicas, kubeflowRunPolicy and kubeflowStatus are shared with MPIJob.
type kubeflowReplicas map[string]*struct {
	Replicas *int32                 `json:"replicas"`
	Template corev1.PodTemplateSpec `json:"template"`
}

type kubeflowRunPolicy struct {
	Suspend        bool   `json:"suspend"`
	CleanPodPolicy string `json:"cleanPodPolicy"`
}

type kubeflowStatus struct {
	Conditions []condition `json:"conditions"`
}

type pyTorchJob struct {
	Spec struct {
		Replicas  kubeflowReplicas  `json:"pytorchReplicaSpecs"`
		RunPolicy kubeflowRunPolicy `json:"runPolicy"`
		Elastic   struct {
			MinReplicas *int `json:"minReplicas"`
		} `json:"elasticPolicy"`
	} `json:"spec"`
	Status kubeflowStatus `json:"status"`
}

func init() {
	gvk := schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: "PyTorchJob"}
	registerOperator(gvk, "pytorchjobs", Kind{suspend: inRunPolicy, Operator: &Operator{
		claims: func(pod *corev1.Pod) string { return controlledBy(pod, gvk) },
		read:   decoded(readPyTorchJob),
		locate: func(pod *corev1.Pod, _ *blueprint) position {
			return position{template: pod.Labels[kubeflowPrefix+"replica-type"], index: labelIndex(pod, kubeflowPrefix+"replica-index")}
		},
	}})
}

func readPyTorchJob(job *pyTorchJob) *blueprint {
	b := job.Spec.Replicas.blueprint("spec.pytorchReplicaSpecs", job.Spec.RunPolicy, job.Status, "master", "worker")
	workers := b.find("worker")
	workers.spare = max(workers.pods-max(ptr.Deref(job.Spec.Elastic.MinReplicas, workers.pods), 1), 0)
	return b
}

// blueprint has the roles in the given order. The operators take their names in any case.
func (replicas kubeflowReplicas) blueprint(path string, policy kubeflowRunPolicy, status kubeflowStatus, roles ...string) *blueprint {
	b := &blueprint{wired: true, resizes: true, suspended: policy.Suspend}
	b.outcomeOf(status.Conditions, "Succeeded")
	for _, role := range roles {
		for name, spec := range replicas {
			if spec != nil && strings.EqualFold(name, role) {
				b.templates = append(b.templates, &template{
					PodTemplateSpec: &spec.Template, name: role, role: role, path: path + "." + name + ".template", pods: countOf(spec.Replicas),
				})
			}
		}
	}
	return b
}

package workload

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/internal/gang"
)

const mpiLauncher = "launcher"

type mpiJob struct {
	Spec struct {
		Replicas       kubeflowReplicas  `json:"mpiReplicaSpecs"`
		RunPolicy      kubeflowRunPolicy `json:"runPolicy"`
		LauncherPolicy string            `json:"launcherCreationPolicy"`
	} `json:"spec"`
	Status kubeflowStatus `json:"status"`
}

func init() {
	registerOperator(schema.GroupVersionKind{Group: "kubeflow.org", Version: "v2beta1", Kind: "MPIJob"}, "mpijobs", Kind{Operator: &Operator{
		// The launcher's controller is a Job, so only the labels tell.
		claims: func(pod *corev1.Pod) string {
			if pod.Labels[kubeflowPrefix+"operator-name"] != "mpi-operator" || controllerOf(pod).Kind == "" {
				return ""
			}
			return pod.Labels[kubeflowPrefix+"job-name"]
		},
		read: decoded(readMPIJob), locate: locateInMPIJob,
	}})
}

func readMPIJob(job *mpiJob) *blueprint {
	b := job.Spec.Replicas.blueprint("spec.mpiReplicaSpecs", job.Spec.RunPolicy, job.Status, mpiLauncher, gang.DefaultRole)
	workers := b.find(gang.DefaultRole)
	b.find(mpiLauncher).late = job.Spec.LauncherPolicy == "WaitForWorkersReady" && workers.pods > 0 && workers.isMember()
	if cmp.Or(job.Spec.RunPolicy.CleanPodPolicy, "None") == "None" {
		b.findings.Note(Warning, "runPolicy.cleanPodPolicy: with None, the default, the workers keep their nodes when the job is done: write cleanPodPolicy: Running")
	}
	return b
}

// locateInMPIJob goes by a worker's name, as runLauncherAsWorker shifts its label by one.
func locateInMPIJob(pod *corev1.Pod, _ *blueprint) position {
	at := position{template: pod.Labels[kubeflowPrefix+"job-role"]}
	if at.template != mpiLauncher {
		at.index, _ = gang.ParseIndex(pod.Name[strings.LastIndex(pod.Name, "-")+1:])
	}
	return at
}

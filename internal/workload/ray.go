package workload

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

const rayHead = "head"

var ray = schema.GroupVersion{Group: "ray.io", Version: "v1"}

type rayClusterSpec struct {
	Suspend     bool `json:"suspend"`
	Autoscaling bool `json:"enableInTreeAutoscaling"`
	Head        struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	Groups []struct {
		Name        string                 `json:"groupName"`
		Suspend     bool                   `json:"suspend"`
		Replicas    int                    `json:"replicas"`
		MinReplicas int                    `json:"minReplicas"`
		MaxReplicas *int                   `json:"maxReplicas"`
		Hosts       int                    `json:"numOfHosts"`
		Template    corev1.PodTemplateSpec `json:"template"`
	} `json:"workerGroupSpecs"`
}

type rayCluster struct {
	Spec rayClusterSpec `json:"spec"`
}

// A RayJob makes a new RayCluster for each attempt, so its gang is named after the job.
type rayJob struct {
	Spec struct {
		Suspend   bool                   `json:"suspend"`
		Shutdown  bool                   `json:"shutdownAfterJobFinishes"`
		Cluster   rayClusterSpec         `json:"rayClusterSpec"`
		Submitter corev1.PodTemplateSpec `json:"submitterPodTemplate"`
	} `json:"spec"`
	Status struct {
		Cluster string `json:"rayClusterName"`
		State   string `json:"jobDeploymentStatus"`
		Reason  string `json:"reason"`
		Message string `json:"message"`
	} `json:"status"`
}

// Ray's pods never finish, so both kinds are services: a pod that exits with 0 is replaced.
func init() {
	cluster := ray.WithKind("RayCluster")
	registerOperator(cluster, "rayclusters", Kind{Service: true, Operator: &Operator{
		Tolerant: true, locate: locateInRay,
		claims: func(pod *corev1.Pod) string { return controlledBy(pod, cluster) },
		read:   decoded(func(c *rayCluster) *blueprint { return c.Spec.blueprint("spec") }),
	}})
	registerOperator(ray.WithKind("RayJob"), "rayjobs", Kind{Service: true, suspend: inSpec, Operator: &Operator{
		Tolerant: true, locate: locateInRay, read: decoded(readRayJob),
	}})
}

func (c *rayClusterSpec) blueprint(path string) *blueprint {
	b := &blueprint{wired: true, resizes: true, suspended: c.Suspend}
	b.templates = []*template{{PodTemplateSpec: &c.Head.Template, name: rayHead, role: rayHead, path: path + ".headGroupSpec.template", pods: 1}}
	for i := range c.Groups {
		group := &c.Groups[i]
		replicas, hosts := min(max(group.Replicas, group.MinReplicas), ptr.Deref(group.MaxReplicas, math.MaxInt32)), max(group.Hosts, 1)
		if group.Suspend {
			replicas = 0
		}
		t := &template{
			PodTemplateSpec: &group.Template, name: "group " + group.Name, role: gang.DefaultRole,
			path: fmt.Sprintf("%s.workerGroupSpecs[%d].template", path, i), pods: replicas * hosts,
		}
		if c.Autoscaling {
			t.spare = max(replicas-group.MinReplicas, 0) * hosts
		}
		if b.templates = append(b.templates, t); t.isMember() {
			b.step = max(b.step, hosts)
		}
	}
	return b
}

func readRayJob(job *rayJob) *blueprint {
	b := job.Spec.Cluster.blueprint("spec.rayClusterSpec")
	b.suspended, b.revision = job.Spec.Suspend, job.Status.Cluster
	switch job.Status.State {
	case "Complete":
		b.outcome = gang.Succeeded
	case "Failed", "ValidationFailed":
		b.outcome, b.why = gang.Failed, job.Status.Reason+": "+job.Status.Message
	}
	if !job.Spec.Shutdown {
		b.findings.Note(Wrong, "shutdownAfterJobFinishes: without it a RayJob keeps its nodes when it is done, and cannot be preempted without failing: write shutdownAfterJobFinishes: true")
	}
	if metav1.HasLabel(job.Spec.Submitter.ObjectMeta, gang.Label) {
		b.findings.Note(Wrong, "submitterPodTemplate: the submitter is made only once the cluster runs, and is no member: remove its label %s", gang.Label)
	}
	return b
}

// locateInRay leaves the workers' ranks to placement: the autoscaler removes them in any order.
func locateInRay(pod *corev1.Pod, _ *blueprint) position {
	at := position{template: rayHead, revision: pod.Labels["ray.io/cluster"]}
	if pod.Labels["ray.io/node-type"] != rayHead {
		at.template, at.index = "group "+pod.Labels["ray.io/group"], gang.NoIndex
	}
	return at
}

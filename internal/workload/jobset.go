package workload

import (
	"fmt"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
)

const (
	jobSetPrefix       = "jobset.sigs.k8s.io/"
	jobSetExclusive    = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	jobSetNodeSelector = "alpha.jobset.sigs.k8s.io/node-selector"
)

type jobSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              jobSetSpec `json:"spec"`
	Status            struct {
		Conditions []condition `json:"conditions"`
		Restarts   int         `json:"restarts"`
		Jobs       []struct {
			Name      string `json:"name"`
			Succeeded int    `json:"succeeded"`
		} `json:"replicatedJobsStatus"`
	} `json:"status"`
}

type jobSetSpec struct {
	Jobs          []replicatedJob `json:"replicatedJobs"`
	Suspend       bool            `json:"suspend"`
	StartupPolicy struct {
		Order string `json:"startupPolicyOrder"`
	} `json:"startupPolicy"`
}

type replicatedJob struct {
	Name      string                  `json:"name"`
	Replicas  *int32                  `json:"replicas"`
	Template  batchv1.JobTemplateSpec `json:"template"`
	DependsOn []dependency            `json:"dependsOn"`
}

type dependency struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

func init() {
	registerOperator(schema.GroupVersionKind{Group: "jobset.x-k8s.io", Version: "v1alpha2", Kind: "JobSet"}, "jobsets", Kind{Operator: &Operator{
		claims: func(pod *corev1.Pod) string {
			if controlledBy(pod, jobKind) == "" {
				return ""
			}
			return pod.Labels[jobSetPrefix+"jobset-name"]
		},
		read:   decoded(func(set *jobSet) *blueprint { return set.blueprint("spec") }),
		locate: locateInJobSet,
	}})
}

func (set *jobSet) blueprint(path string) *blueprint {
	b := &blueprint{wired: isOfTrainJob(set), revision: strconv.Itoa(set.Status.Restarts), suspended: set.Spec.Suspend}
	b.outcomeOf(set.Status.Conditions, "Completed")
	for i := range set.Spec.Jobs {
		job := &set.Spec.Jobs[i]
		pods := readJobSpec(&job.Template.ObjectMeta, &job.Template.Spec)
		t := &template{
			PodTemplateSpec: pods.Template, name: job.Name, role: job.Name, path: fmt.Sprintf("%s.replicatedJobs[%d].template.spec.template", path, i),
			pods: countOf(job.Replicas) * pods.Pods, done: set.hasCompleted(job),
		}
		if b.templates = append(b.templates, t); !t.isMember() {
			continue
		}
		t.unit = pods.Pods
		checkParallelism(&b.findings, pods.Pods, totalOf(&job.Template.Spec))
		for _, meta := range []metav1.ObjectMeta{set.ObjectMeta, job.Template.ObjectMeta} {
			if metav1.HasAnnotation(meta, jobSetExclusive) && !metav1.HasAnnotation(meta, jobSetNodeSelector) {
				b.findings.Note(Wrong, "%s: a Job gets its other pods only once its first has a node, so the gang never assembles: write %s or %s on the pod template",
					jobSetExclusive, gang.KeyTopology, gang.KeySegment)
			}
		}
	}
	set.findStages(b.templates)
	return b
}

func (set *jobSet) hasCompleted(job *replicatedJob) bool {
	for _, status := range set.Status.Jobs {
		if status.Name == job.Name {
			return status.Succeeded >= countOf(job.Replicas)
		}
	}
	return false
}

// findStages makes one gang of the Jobs that wait for the same others to complete. A Job
// that waits for one of its own gang to be ready is late. Each may only wait for those before it.
func (set *jobSet) findStages(templates []*template) {
	// By Job: those that must have completed before it is made, and those that must have been made.
	completed, made := make([]sets.Set[int], len(templates)), make([]sets.Set[int], len(templates))
	stages := sets.New[string]()
	for i, t := range templates {
		completed[i], made[i] = sets.New[int](), sets.New[int]()
		for j, earlier := range templates[:i] {
			at := slices.IndexFunc(set.Spec.Jobs[i].DependsOn, func(d dependency) bool { return d.Name == earlier.name })
			if at < 0 && set.Spec.StartupPolicy.Order != "InOrder" {
				continue
			}
			completed[i], made[i] = completed[i].Union(completed[j]), made[i].Union(made[j]).Insert(j)
			if at >= 0 && set.Spec.Jobs[i].DependsOn[at].Status == "Complete" {
				completed[i].Insert(j)
			}
		}
		if !t.isMember() {
			continue
		}
		t.stage = t.name
		for j, earlier := range templates[:i] {
			if earlier.isMember() && completed[j].Equal(completed[i]) {
				t.stage, t.late = earlier.stage, t.late || made[i].Has(j)
			}
			t.held = t.held || completed[i].Has(j) && !earlier.done
		}
		stages.Insert(t.stage)
	}
	if stages.Len() == 1 {
		for _, t := range templates {
			t.stage = ""
		}
	}
}

func locateInJobSet(pod *corev1.Pod, b *blueprint) position {
	at := position{template: pod.Labels[jobSetPrefix+"replicatedjob-name"], index: gang.NoIndex, revision: pod.Labels[jobSetPrefix+"restart-attempt"]}
	job := labelIndex(pod, jobSetPrefix+"job-index")
	if index, ok := gang.ParseIndex(pod.Annotations[batchv1.JobCompletionIndexAnnotation]); ok && job != gang.NoIndex {
		at.index = job*b.find(at.template).unit + index
	}
	return at
}

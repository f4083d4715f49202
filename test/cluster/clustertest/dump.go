package clustertest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/faults"
)

// dumpLimit is the most lines of one kind that Dump shows.
const dumpLimit = 25

// Dump shows the scope's records, Jobs, pods and events, the requests that
// Muster was refused there, and the end of what it logged about it.
func (s *Scope) Dump() string {
	var (
		text    strings.Builder
		records corev1.ConfigMapList
		jobs    batchv1.JobList
		pods    corev1.PodList
		events  corev1.EventList
	)
	for _, list := range []client.ObjectList{&records, &jobs, &pods, &events} {
		if err := s.Objects.List(context.Background(), list, client.InNamespace(s.Namespace)); err != nil {
			fmt.Fprintln(&text, err)
		}
	}
	section(&text, "records in "+s.Namespace, records.Items, func(r *corev1.ConfigMap) string {
		return when(gang.IsRecord(r), fmt.Sprint(r.Data))
	})
	section(&text, "jobs", jobs.Items, func(j *batchv1.Job) string { return j.Name + " " + describeJob(j) })
	section(&text, "pods", pods.Items, describe)
	slices.SortFunc(events.Items, func(a, b corev1.Event) int {
		return cmpVersions(a.ResourceVersion, b.ResourceVersion)
	})
	section(&text, "events", events.Items, func(e *corev1.Event) string {
		return when(e.Reason != "SuccessfulCreate" && e.Reason != "Scheduled", e.InvolvedObject.Name+" "+e.Reason+": "+e.Message)
	})
	if s.Muster == nil {
		return text.String()
	}
	if s.Muster.API != nil {
		section(&text, "refused requests", s.Muster.API.Exchanges(faults.Request{Namespace: s.Namespace}), func(e *faults.Exchange) string {
			return when(e.Code == http.StatusForbidden || e.Code == http.StatusUnprocessableEntity, fmt.Sprint(*e))
		})
	}
	for i, replica := range s.Muster.Replicas {
		section(&text, fmt.Sprint("log of replica ", i), strings.Split(replica.Log(), "\n"), func(line *string) string {
			return when(strings.Contains(*line, s.Namespace), *line)
		})
		if child := replica.Child(); child != nil && child.Exited() {
			fmt.Fprintf(&text, "replica %d exited with code %d:\n%s\n", i, child.ExitCode(), replica.Tail(dumpLimit))
		}
	}
	return text.String()
}

// section shows the last items for which line is not empty.
func section[T any](text *strings.Builder, title string, items []T, line func(*T) string) {
	var lines []string
	for i := range items {
		if line := line(&items[i]); line != "" {
			lines = append(lines, fmt.Sprintf("  %.1200s\n", line))
		}
	}
	if len(lines) > 0 {
		fmt.Fprintf(text, "%s (%d):\n%s", title, len(lines), strings.Join(lines[max(0, len(lines)-dumpLimit):], ""))
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func cmpVersions(a, b string) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

func describe(pod *corev1.Pod) string {
	text := fmt.Sprintf("%s %s %s node=%s rank=%d attempt=%s", pod.Name, pod.Status.Phase, pod.Status.Reason,
		pod.Spec.NodeName, Rank(pod), pod.Annotations[gang.AnnotationAttempt]) +
		when(Gated(pod), " gated") + when(pod.DeletionTimestamp != nil, " terminating")
	for _, c := range pod.Status.Conditions {
		text += when(c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue && !Gated(pod), " ("+c.Message+")")
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil {
			text += fmt.Sprintf(" [%s %s %s]", c.Name, waiting.Reason, waiting.Message)
		} else if terminated := c.State.Terminated; terminated != nil {
			text += fmt.Sprintf(" [%s exit %d]", c.Name, terminated.ExitCode)
		}
	}
	return text
}

func describeJob(job *batchv1.Job) string {
	text := fmt.Sprintf("active=%d succeeded=%d failed=%d", job.Status.Active, job.Status.Succeeded, job.Status.Failed) +
		when(ptr.Deref(job.Spec.Suspend, false), " suspended")
	for _, c := range job.Status.Conditions {
		text += when(c.Status == corev1.ConditionTrue, fmt.Sprintf(" [%s %s]", c.Type, c.Reason))
	}
	return text
}

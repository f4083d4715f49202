package clustertest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/simnode"
)

// KeepGates has every member of the scope admitted with its gate, by means of a ResourceQuota that limits nothing.
func (s *Scope) KeepGates() *Scope {
	s.T.Helper()
	s.Create(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "gates"}})
	s.WaitAdmitted(s.Pod("probe").Gang("probe").Set("size", "1"), Gated)
	return s
}

// WaitAdmitted waits until a pod would be created in a state.
func (s *Scope) WaitAdmitted(b cluster.PodBuilder, state func(*corev1.Pod) bool) {
	s.T.Helper()
	s.Eventually(func() error {
		pod := b.Pod()
		if err := s.Objects.Create(s.T.Context(), pod, client.DryRunAll); err != nil || state(pod) {
			return err
		}
		return fmt.Errorf("pod %s would have the gates %v", pod.Name, pod.Spec.SchedulingGates)
	})
}

// Record reads a gang's record.
func (s *Scope) Record(name string) (*gang.Record, error) {
	object, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Get(s.T.Context(), gang.RecordName(name), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return gang.DecodeRecord(object.Data)
}

// WaitRecord waits for a record that check accepts.
func (s *Scope) WaitRecord(name string, check func(*gang.Record) error) (record *gang.Record) {
	s.T.Helper()
	s.Eventually(func() (err error) {
		if record, err = s.Record(name); err != nil {
			return err
		}
		if err := check(record); err != nil {
			return fmt.Errorf("gang %s is %s (%s: %s): %w", name, record.Phase, record.Reason, record.Message, err)
		}
		return nil
	})
	return record
}

// WaitPhase waits until a gang is in a phase.
func (s *Scope) WaitPhase(name string, phase gang.Phase) *gang.Record {
	s.T.Helper()
	return s.WaitReason(name, phase, "")
}

// WaitReason waits for a phase, a reason unless that is empty, and a message with all the given parts.
func (s *Scope) WaitReason(name string, phase gang.Phase, reason gang.Reason, parts ...string) *gang.Record {
	s.T.Helper()
	return s.WaitRecord(name, func(r *gang.Record) error {
		if r.Phase != phase || reason != "" && r.Reason != reason || !containsAll(r.Message, parts) {
			return fmt.Errorf("want %s %s %q", phase, reason, parts)
		}
		return nil
	})
}

// Pods lists the namespace's pods by name.
func (s *Scope) Pods() (pods []*corev1.Pod) {
	s.T.Helper()
	list, err := s.Client.CoreV1().Pods(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
	s.Must(err)
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods
}

// Members lists all the pods of a gang, by rank and then by name.
func (s *Scope) Members(name string) []*corev1.Pod {
	s.T.Helper()
	members := Where(s.Pods(), func(p *corev1.Pod) bool { return p.Annotations[gang.AnnotationGang] == name })
	slices.SortStableFunc(members, func(a, b *corev1.Pod) int { return cmp.Compare(Rank(a), Rank(b)) })
	return members
}

// WaitMembers waits until exactly n members are in a state, and returns those.
func (s *Scope) WaitMembers(name string, n int, state func(*corev1.Pod) bool) (members []*corev1.Pod) {
	s.T.Helper()
	s.Eventually(func() error {
		if members = Where(s.Members(name), state); len(members) != n {
			return fmt.Errorf("%d members of %s are in the expected state, want %d", len(members), name, n)
		}
		return nil
	})
	return members
}

// WaitRunning waits until n members run and the record says so, and returns them by rank.
func (s *Scope) WaitRunning(name string, n int) []*corev1.Pod {
	s.T.Helper()
	members := s.WaitMembers(name, n, Running)
	s.WaitPhase(name, gang.Running)
	return members
}

// NoneBound is a check that no member of a gang has a node.
func (s *Scope) NoneBound(name string) func() error {
	return func() error {
		if bound := Where(s.Members(name), Bound); len(bound) > 0 {
			return fmt.Errorf("%s is bound to %s", bound[0].Name, bound[0].Spec.NodeName)
		}
		return nil
	}
}

// Undisturbed is a check that the very same pods still run.
func (s *Scope) Undisturbed(pods ...*corev1.Pod) func() error {
	return func() error {
		running := Where(s.Pods(), Running)
		for _, pod := range pods {
			if !slices.ContainsFunc(running, func(p *corev1.Pod) bool { return p.UID == pod.UID }) {
				return fmt.Errorf("%s no longer runs", pod.Name)
			}
		}
		return nil
	}
}

// WaitPod waits until a pod is in a state.
func (s *Scope) WaitPod(name string, state func(*corev1.Pod) bool) (pod *corev1.Pod) {
	s.T.Helper()
	s.Eventually(func() (err error) {
		if pod, err = s.Client.CoreV1().Pods(s.Namespace).Get(s.T.Context(), name, metav1.GetOptions{}); err == nil && !state(pod) {
			err = fmt.Errorf("not in the expected state: %s", describe(pod))
		}
		return err
	})
	return pod
}

// WaitJob waits until a Job has a condition.
func (s *Scope) WaitJob(name string, condition batchv1.JobConditionType) (job *batchv1.Job) {
	s.T.Helper()
	s.Eventually(func() (err error) {
		if job, err = s.Client.BatchV1().Jobs(s.Namespace).Get(s.T.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		if !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == condition && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("job %s is not %s: %s", name, condition, describeJob(job))
		}
		return nil
	})
	return job
}

// Events lists the namespace's events with a reason, or all of them if it is empty.
func (s *Scope) Events(reason gang.Reason) []corev1.Event {
	s.T.Helper()
	list, err := s.Client.CoreV1().Events(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
	s.Must(err)
	return slices.DeleteFunc(list.Items, func(e corev1.Event) bool { return reason != "" && e.Reason != string(reason) })
}

// WaitEvent waits for an event with a reason, and a message with all the given parts.
func (s *Scope) WaitEvent(reason gang.Reason, parts ...string) (event corev1.Event) {
	s.T.Helper()
	s.Eventually(func() error {
		for _, event = range s.Events(reason) {
			if containsAll(event.Message, parts) {
				return nil
			}
		}
		return fmt.Errorf("no event %s with %q", reason, parts)
	})
	return event
}

// Exit waits until a pod's first container runs, and ends it with a code.
func (s *Scope) Exit(pod *corev1.Pod, code int) {
	s.T.Helper()
	s.Eventually(func() error { return s.Kubelet.Exit(pod, "", code) })
}

// ExitAll is Exit for each of some pods.
func (s *Scope) ExitAll(pods []*corev1.Pod, code int) {
	s.T.Helper()
	for _, pod := range pods {
		s.Exit(pod, code)
	}
}

// Env waits until a pod's first container has started, and gives the environment that it got.
func (s *Scope) Env(pod *corev1.Pod) (env simnode.Env) {
	s.T.Helper()
	s.Eventually(func() (err error) {
		env, err = s.Kubelet.Env(pod, "")
		return err
	})
	return env
}

// Log reads the log of a pod's first container through the API server.
func (s *Scope) Log(pod *corev1.Pod) string {
	s.T.Helper()
	log, err := s.Client.CoreV1().Pods(s.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name}).DoRaw(s.T.Context())
	s.Must(err)
	return string(log)
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

package install

import (
	"fmt"
	"maps"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestNeighbourCannotCompleteAGang(t *testing.T) {
	ours := clustertest.Parallel(t)
	theirs := clustertest.NewScope(t, ours.Cluster)
	ours.AddNodes(ours.Node("n").Nodes(2)...)
	pods := ours.Gang("train").Pods(2)
	ours.Create(pods[0])
	intruder := pods[1].DeepCopy()
	intruder.Namespace = theirs.Namespace
	ours.Must(tenant(theirs).Create(t.Context(), intruder))

	ours.WaitPhase("train", gang.Assembling)
	theirs.WaitPhase("train", gang.Assembling)
	ours.Create(pods[1])
	ours.WaitRunning("train", 2)
	theirs.WaitPod(intruder.Name, clustertest.Waits)
}

// The neighbour copies a running member as closely as it can, with its name, its
// keys and its owner's UID, runs the copies on the same nodes, and lets them fail.
func TestNeighbourCannotDisturbARunningGang(t *testing.T) {
	ours := clustertest.Parallel(t)
	theirs := clustertest.NewScope(t, ours.Cluster)
	neighbour := tenant(theirs)
	ours.AddNodes(ours.Node("n").GPUs(8).Nodes(2)...)
	job := ours.Gang("train").GPUs(1).Job(2)
	ours.Create(job)
	members := ours.WaitRunning("train", 2)
	record := &corev1.ConfigMap{ObjectMeta: managed(ours, gang.RecordName("train"))}
	ours.Refresh(record)

	copyOf := func(member *corev1.Pod) *corev1.Pod {
		pod := ours.Pod(member.Name).GPUs(1).Pod()
		pod.Namespace, pod.Labels, pod.Annotations = theirs.Namespace, maps.Clone(member.Labels), maps.Clone(member.Annotations)
		return pod
	}
	for _, member := range members {
		pod := copyOf(member)
		pod.Labels[gang.Label], pod.Annotations[gang.Prefix+"size"], pod.Annotations[gang.Prefix+"on-failure"] = "train", "2", "fail"
		ours.Must(neighbour.Create(t.Context(), pod))
	}
	theirs.Exit(theirs.WaitRunning("train", 2)[0], 1)
	theirs.WaitPhase("train", gang.Failed)

	owned, unlabelled := copyOf(members[0]), copyOf(members[0])
	owned.Name, owned.OwnerReferences = "owned", members[0].OwnerReferences
	unlabelled.Name, unlabelled.Spec.NodeName = "unlabelled", members[0].Spec.NodeName
	delete(unlabelled.Labels, gang.Label)
	ours.Must(neighbour.Create(t.Context(), owned))
	ours.Must(neighbour.Create(t.Context(), unlabelled))
	theirs.Exit(unlabelled, 1)
	theirs.WaitPod(unlabelled.Name, clustertest.Ended)
	ours.Must(neighbour.Delete(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: theirs.Namespace, Name: record.Name}}))

	ours.Consistently(2*time.Second, func() error {
		now := record.DeepCopy()
		ours.Refresh(now)
		if !maps.Equal(now.Data, record.Data) {
			return fmt.Errorf("the record went from %v to %v", record.Data, now.Data)
		}
		return nil
	})
	for _, member := range members {
		ours.Exit(member, 0)
	}
	ours.WaitJob(job.Name, batchv1.JobComplete)
}

package core

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
)

func TestRanksLandOnTheNamedHostnames(t *testing.T) {
	t.Parallel()
	for _, hosts := range []string{"%[2]s=2, %[1]s=1", "%[2]s,%[2]s,%[1]s"} {
		t.Run("", func(t *testing.T) {
			s := ct.Parallel(t)
			// Each node's hostname is the other's name, so mixing the two up cannot pass.
			a, b := s.NodeName("a"), s.NodeName("b")
			s.AddNodes(s.Node("a").Label(corev1.LabelHostname, b).Node(), s.Node("b").Label(corev1.LabelHostname, a).Node(), s.Node("c").Node())
			s.Create(s.Gang("train").GPUs(1).Set("hosts", fmt.Sprintf(hosts, a, b)).Job(3))
			s.Equal("nodes by rank", each(s.WaitRunning("train", 3), nodeOf), []string{a, a, b})
		})
	}
}

func TestGangsArePackedTightly(t *testing.T) {
	s := ct.Parallel(t).WithNodes(4)
	runs(s, s.Pod("resident").GPUs(4).On(s.Nodes[2]))
	s.Create(s.Gang("small").GPUs(1).Job(4))
	s.Equal("nodes of the small gang", distinct(each(s.WaitRunning("small", 4), nodeOf)), s.Nodes[2:3])
	s.Create(s.Gang("medium").GPUs(2).Job(4))
	s.Equal("number of nodes of the medium gang", len(distinct(each(s.WaitRunning("medium", 4), nodeOf))), 1)
	proveFree(s, 2)
}

func TestPlanKeepsToWhatNodesAllow(t *testing.T) {
	s := ct.Parallel(t)
	good := func(name string) cluster.NodeBuilder { return s.Node(name).Label("disk", "fast").Label("zone", "a") }
	s.AddNodes(
		good("a-cordoned").Cordoned().Node(),
		good("b-tainted").Taint("broken").Node(),
		good("c-slow").Label("disk", "slow").Node(),
		good("d-far").Label("zone", "b").Node(),
		good("e-no-slot").Capacity(corev1.ResourcePods, "0").Node(),
		good("f-no-memory").Capacity(corev1.ResourceMemory, "1Gi").Node(),
	)
	fit := s.AddNodes(good("x").Node(), good("y").Taint("gpu").Node())
	members := s.Gang("train").GPUs(8).Request(corev1.ResourceMemory, "2Gi").Select("disk", "fast").Tolerate("gpu").Edit(func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}}}},
		}}}
	})
	// The count in the message is the planner's, so it said no, and not kube-scheduler.
	s.CreatePods(members.Name("large").Pods(3)...)
	s.WaitReason("large", gang.Queued, "", "2 of 3 pods fit")
	s.WaitMembers("large", 3, ct.Waits)
	s.CreatePods(members.Pods(2)...)
	s.Equal("nodes", distinct(each(s.WaitRunning("train", 2), nodeOf)), fit)
}

func TestMostConstrainedMemberGetsItsNode(t *testing.T) {
	s := ct.Parallel(t)
	nodes := s.AddNodes(s.Node("a").Label("disk", "fast").Node(), s.Node("b").Node(), s.Node("c").GPUs(2).Node())
	member := s.Pod("").Gang("train").Set("size", "4")
	s.Create(
		member.Name("small").Set("rank", "0").GPUs(2).Pod(),
		member.Name("half").Set("rank", "1").GPUs(4).Pod(),
		member.Name("other-half").Set("rank", "2").GPUs(4).Pod(),
		member.Name("picky").Set("rank", "3").GPUs(8).Select("disk", "fast").Pod(),
	)
	s.Equal("nodes by rank", each(s.WaitRunning("train", 4), nodeOf), []string{nodes[2], nodes[1], nodes[1], nodes[0]})
}

func TestGangThatDoesNotFitSaysWhatIsShortAndHoldsNoNode(t *testing.T) {
	s := ct.Parallel(t).WithNodes(2)
	resident := runs(s, s.Pod("resident").GPUs(1).On(s.Nodes[0]))
	s.Create(s.Gang("train").GPUs(1).Job(16))
	const why = "15 of 16 pods fit: short of 1 nvidia.com/gpu"
	s.WaitReason("train", gang.Queued, gang.ReasonNoRoom, why)
	s.Equal("the event's object", s.WaitEvent(gang.ReasonNoRoom, why).InvolvedObject.Name, "train")
	s.WaitMembers("train", 16, ct.Waits)
	runs(s, s.Pod("web").Request(corev1.ResourceCPU, "60"))
	s.Delete(resident)
	s.WaitRunning("train", 16)
}

func TestGangThatCanNeverFitBlocksNobody(t *testing.T) {
	s := ct.Parallel(t).WithNodes(2)
	s.Create(s.Gang("huge").GPUs(1).Job(17))
	s.WaitReason("huge", gang.Queued, gang.ReasonNeverFits, "16 of 17 pods fit: short of 1 nvidia.com/gpu")
	plain := runs(s, s.Pod("plain").GPUs(8))
	proveFree(s, 1)
	s.WaitMembers("huge", 17, ct.Waits)

	s.Delete(plain)
	s.ExitAll(s.Members("next"), 0)
	s.AddNodes(s.Node("new").Node())
	s.WaitRunning("huge", 17)
}

// mountsDisk gives a pod a disk that no two pods of a node can share unless both only read it. The planner does not model that.
func mountsDisk(readOnly bool) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		disk := &corev1.ISCSIVolumeSource{TargetPortal: "127.0.0.1", IQN: "iqn.2001-04.com.example:data", ReadOnly: readOnly}
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "disk", VolumeSource: corev1.VolumeSource{ISCSI: disk}})
	}
}

// reader is the gang "train", which kube-scheduler refuses on the nodes of repel.
func reader(s *ct.Scope) cluster.PodBuilder { return s.Gang("train").GPUs(7).Edit(mountsDisk(true)) }

// repel puts a pod on each node that writes to the disk. Its GPU makes the node the tightest fit.
func repel(s *ct.Scope, nodes ...string) (pods []*corev1.Pod) {
	s.T.Helper()
	for i, node := range nodes {
		pods = append(pods, s.Pod(fmt.Sprint("hermit-", i)).GPUs(1).On(node).Edit(mountsDisk(false)).Pod())
	}
	s.CreatePods(pods...)
	for _, pod := range pods {
		s.WaitPod(pod.Name, ct.Running)
	}
	return pods
}

func TestPlanFollowsTheSchedulersRefusal(t *testing.T) {
	s := ct.Parallel(t).WithNodes(8)
	repel(s, s.Nodes[:6]...)
	s.Create(reader(s).Job(2))
	members := s.WaitRunning("train", 2)
	s.Equal("nodes", distinct(each(members, nodeOf)), s.Nodes[6:])
	checkWiring(s, members)
}

func refusedGangSaysSoAndStartsLater(t *testing.T) {
	s := ct.Parallel(t).WithNodes(2)
	hermit := repel(s, s.Nodes[0])[0]
	pods := reader(s).Pods(2)
	s.CreatePods(pods...)
	s.WaitReason("train", gang.Queued, gang.ReasonSchedulerRefused, "kube-scheduler")
	s.Consistently(moment, s.NoneBound("train"))
	s.Delete(hermit)
	s.Equal("pods", distinct(each(s.WaitRunning("train", 2), uidOf)), distinct(each(pods, uidOf)))
}

// Above 100 nodes that fit, kube-scheduler offers the extender only a sample.
func TestSampledCluster(t *testing.T) {
	const size = 160
	s := ct.Parallel(t).WithNodes(size)
	finish := func(members []*corev1.Pod) {
		s.ExitAll(members, 0)
		s.WaitPhase(members[0].Annotations[gang.AnnotationGang], gang.Succeeded)
	}

	t.Log("ranks land on named hosts, wherever the sample begins")
	named := []string{s.Nodes[159], s.Nodes[3], s.Nodes[80], s.Nodes[120], s.Nodes[41], s.Nodes[99]}
	hosts := named[0]
	for _, node := range named[1:] {
		hosts += "," + node
	}
	s.CreatePods(s.Gang("named").GPUs(8).Set("hosts", hosts).Pods(len(named))...)
	members := s.WaitRunning("named", len(named))
	s.Equal("nodes by rank", each(members, nodeOf), named)
	finish(members)

	t.Log("small gangs fill the one node that is in use")
	resident := runs(s, s.Pod("resident").GPUs(2).On(s.Nodes[130]))
	members = nil
	for _, name := range []string{"small-a", "small-b", "small-c"} {
		s.CreatePods(s.Gang(name).GPUs(1).Pods(2)...)
		members = append(members, s.WaitRunning(name, 2)...)
	}
	s.Equal("nodes", distinct(each(members, nodeOf)), s.Nodes[130:131])
	finish(append(members, resident))

	t.Log("a refused host is planned around")
	refused := []string{s.Nodes[0], s.Nodes[1], s.Nodes[50], s.Nodes[100], s.Nodes[150], s.Nodes[155]}
	hermits := repel(s, refused...)
	s.CreatePods(reader(s).Pods(4)...)
	members = s.WaitRunning("train", 4)
	if slices.ContainsFunc(members, func(p *corev1.Pod) bool { return slices.Contains(refused, nodeOf(p)) }) {
		t.Errorf("the gang is on %v", each(members, nodeOf))
	}
	finish(append(members, hermits...))

	t.Log("one gang takes every node")
	s.CreatePods(s.Gang("all").GPUs(8).Set("address", "node-ip").Pods(size)...)
	members = s.WaitMembers("all", size, ct.Bound)
	s.Equal("nodes used", len(distinct(each(members, nodeOf))), size)
	s.Equal("last rank", ct.Rank(members[size-1]), size-1)
}

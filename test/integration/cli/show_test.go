package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/simnode"
)

// busy fills three nodes: llama runs on two, a notebook takes a quarter of the third, and big waits.
func busy(s *clustertest.Scope) []*corev1.Pod {
	nodes := s.AddNodes(s.Node("n").Nodes(3)...)
	s.Create(s.Pod("notebook").GPUs(2).On(nodes[2]).Pod())
	s.WaitPod("notebook", clustertest.Running)
	s.Create(s.Gang("llama").GPUs(8).Set("host-ports", "2").Job(2))
	pods := s.WaitRunning("llama", 2)
	s.Create(s.Gang("big").GPUs(8).Job(3))
	s.WaitReason("big", gang.Queued, gang.ReasonNoRoom)
	s.WaitEvent(gang.ReasonStarted)
	s.WaitEvent(gang.ReasonNoRoom)
	return pods
}

func TestAResearcherFindsOutWhyAGangWaits(t *testing.T) {
	s := clustertest.Parallel(t)
	pods := busy(s)
	sh := researcher(s, reading, "pods", "configmaps", "events")

	sh.succeeds("get").prints(
		`^NAME PHASE READY GPUS RESTARTS AGE REASON DETAIL$`,
		`^big Queued 0/3 24 0 \w+ NoRoom #\d+ in queue.*0 of 3 pods fit`,
		`^llama Running 2/2 16 0 \w+ Started$`)
	sh.succeeds("get", "llama", "-o", "wide", "--no-headers").prints(`\Allama .* job/llama ` + pods[0].Spec.NodeName + "," + pods[1].Spec.NodeName)
	sh.succeeds("describe", "big").prints(
		`^Demand: 24 nvidia.com/gpu$`, `^Phase: Queued`, `^Reason: NoRoom: .*nvidia.com/gpu`, `^Position: \d+ in the queue`,
		`^What to do:`, `^ 2 big-2-\w+ - - - (Gated$|Scheduling )`, `^Events:`, `NoRoom muster`)

	described := sh.succeeds("describe", "llama").prints(`^Owner: job/llama`, `^Framework: pytorch, addressed by node-ip`, `Placed muster`, `Started muster`)
	if strings.Contains(described.out.String(), "Scheduled") {
		t.Errorf("the scheduler's events pass for Muster's: %s", described)
	}
	for rank, pod := range pods {
		ports := strings.Replace(s.Env(pod)["MUSTER_PORTS"], ",", "-", 1)
		described.prints(fmt.Sprintf(`^ %d %s %s %s %s Running$`, rank, pod.Name, pod.Spec.NodeName, pod.Status.HostIP, ports))
	}

	sh.succeeds("nodes").
		prints(`^`+pods[0].Spec.NodeName+` - AAAAAAAA \?/\? A llama$`, `## \?/\? # 1 other pod$`, `^18 GPUs held`).
		notes("may not list nodes", "only what "+s.Namespace+" holds")
	sh.fails("get", "-A").notes("forbidden")
	sh.fails("get", "-A", "-w").notes("forbidden")
	researcher(s, reading, "pods", "configmaps").succeeds("describe", "big").prints("NoRoom").notes("may not list events")
	researcher(s, []string{"list"}, "pods", "configmaps").fails("get", "-w").notes("cannot watch")
}

func TestFlagsBehaveAsInKubectl(t *testing.T) {
	s := clustertest.Parallel(t)
	pods := busy(s)
	sh := admin(s)

	var list struct {
		Kind  string
		Items []inspect.Gang
	}
	s.Must(json.Unmarshal([]byte(sh.succeeds("get", "-o", "json").out.String()), &list))
	if list.Kind != "List" || len(list.Items) != 2 || list.Items[0].Position == 0 || list.Items[1].Members[1].Pod != pods[1].Name {
		t.Errorf("got %+v, want a List of big in the queue, and llama with its pods", list)
	}
	sh.succeeds("get", "llama", "-o", "yaml").prints(`^kind: Gang$`, `^phase: Running$`)
	sh.succeeds("get", "llama", "-o", "jsonpath={.gpus} {.members[0].pod}").printsExactly("16 " + pods[0].Name)
	sh.succeeds("describe", "llama", "-o", "jsonpath={.events[*].reason}").prints("Started")
	sh.succeeds("get", "-o", "name").printsExactly("big\nllama\n")
	sh.succeeds("get", "-A").prints(`^NAMESPACE NAME`, `^`+s.Namespace+` llama Running`)
	// Without the leader's report, what is shown does not depend on whether big has its reservation yet.
	unreported := "--muster-namespace=" + s.Namespace
	sh.succeeds("nodes", unreported, "-l", clustertest.PoolLabel+"="+s.Namespace).prints(
		`n-0 Ready AAAAAAAA 0/8 A llama$`, `n-2 Ready ##······ 6/8 # 1 other pod$`, `^6 of 24 GPUs free, with 0 whole nodes`)
	sh.succeeds("nodes", unreported, "-l", clustertest.PoolLabel+"="+s.Namespace, "-o", "jsonpath={.items[*].free}").printsExactly("0 0 6")

	sh.fails("get", "llama", "lama").prints(`^llama Running`).notes(`no gang "lama" in namespace ` + s.Namespace + `: did you mean "llama"`)
	sh.fails("describe", pods[0].Name).notes(`a pod of the gang "llama"`)
	sh.fails("get", "llama", "-A").notes("across all namespaces")
	sh.fails("get", "-o", "xml").notes(`unknown output format "xml"`)

	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	s.Must(err)
	config.Contexts["team"] = config.Contexts[config.CurrentContext].DeepCopy()
	config.Contexts["team"].Namespace = s.Namespace
	sh.flags, sh.kubeconfig = nil, filepath.Join(t.TempDir(), "kubeconfig")
	s.Must(clientcmd.WriteToFile(*config, sh.kubeconfig))
	sh.succeeds("get").printsExactly("").notes("No gangs found in namespace default")
	sh.succeeds("get", "--context", "team").prints("^llama")
	sh.succeeds("__complete", "logs", "--context", "team", "").printsExactly("big\nllama\n:4\n")
	sh.succeeds("__complete", "get", "-n", s.Namespace, "big", "").printsExactly("llama\n:4\n")
	sh.succeeds("__complete", "get", "--context", "").prints("^team$")
	sh.succeeds("__complete", "get", "-n", "").prints("^" + s.Namespace + "$")

	// kubectl finds a plugin by this name.
	sh.program = filepath.Join(t.TempDir(), "kubectl-muster")
	s.Must(os.Symlink(s.Muster.Binary, sh.program))
	sh.succeeds("get", "--help").prints(`kubectl muster get \[GANG`)
	sh.succeeds("version").prints(`^muster \S+ \(go`)
	sh.succeeds("__complete", "describe", "--context", "team", "").printsExactly("big\nllama\n:4\n")
}

func TestWatchShowsEveryPhaseUntilItIsInterrupted(t *testing.T) {
	s := clustertest.Parallel(t)
	sh := researcher(s, reading, "pods", "configmaps")
	watch := sh.start("get", "-w")
	watch.awaitsNote("No gangs")
	job := s.Gang("llama").GPUs(8).Job(2)
	s.Create(job)
	watch.awaits(`^llama Queued 0/2`)
	s.AddNodes(s.Node("n").Nodes(2)...)
	watch.awaits(`^llama Starting`, `^llama Running 2/2`)
	for _, pod := range s.WaitRunning("llama", 2) {
		s.Exit(pod, 0)
	}
	watch.awaits(`^llama Succeeded`)
	s.Delete(job, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: gang.RecordName("llama")}})
	watch.awaits(`^llama Deleted`)
	s.Must(watch.cmd.Process.Signal(os.Interrupt))
	if headers := strings.Count(watch.exits(0).out.String(), "PHASE"); headers != 1 {
		t.Errorf("got %d headers: %s", headers, watch)
	}
}

func TestDescribeShowsWhatOthersSayAboutAGang(t *testing.T) {
	s := clustertest.Parallel(t)
	s.AddNodes(s.Node("n").Node())
	s.Create(s.Gang("typo").Image(simnode.UnpullableImage).Job(1))
	s.WaitMembers("typo", 1, func(p *corev1.Pod) bool { return len(p.Status.ContainerStatuses) > 0 })
	admin(s).succeeds("describe", "typo").prints(`^Phase: Starting`, `ImagePullBackOff: .*`+simnode.UnpullableImage)

	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")}},
	}
	s.Create(quota)
	s.Eventually(func() error {
		if s.Refresh(quota); len(quota.Status.Used) == 0 {
			return fmt.Errorf("quota %s has no status", quota.Name)
		}
		return nil
	})
	s.Create(s.Gang("half").Job(3))
	s.WaitReason("half", gang.Assembling, gang.ReasonMembersMissing)
	s.WaitEvent("FailedCreate", "exceeded quota")
	admin(s).succeeds("describe", "half").prints(`^Reason: MembersMissing: 1 of 3`, `FailedCreate job-controller .*exceeded quota`)
}

func TestProgressIsShown(t *testing.T) {
	s := clustertest.Parallel(t)
	s.AddNodes(s.Node("n").Node())
	s.Create(s.Gang("llama").Set("progress", "18766/").Set("stall-timeout", "1h").Job(1))
	s.Serve(s.WaitRunning("llama", 1)[0], "18766", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"step": 120, "total": 1000}`)
	})
	record := s.WaitRecord("llama", func(r *gang.Record) error {
		if r.Progress == "" {
			return fmt.Errorf("%s has no progress", r.Gang)
		}
		return nil
	})
	admin(s).succeeds("get").prints(`Started ` + regexp.QuoteMeta(record.Progress) + `$`)
	admin(s).succeeds("describe").prints(`^Progress: .*120.*1000.*\(moved \w+ ago\)$`)
}

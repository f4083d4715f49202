package cli

import (
	"os"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// submitter has what the role edit gives of the resources that the commands use.
func submitter(s *clustertest.Scope) shell {
	return researcher(s, []string{"get", "list", "watch", "create", "patch"}, "pods", "pods/log", "configmaps", "jobs", "deployments", "replicasets")
}

func (sh shell) submit(name string, args ...string) *run {
	sh.T.Helper()
	return sh.start(append([]string{"run", name, "--image", "trainer", "--node-selector", clustertest.PoolLabel + "=" + sh.Namespace}, args...)...)
}

func TestRunFollowsAJobFromTheQueueToItsExitCode(t *testing.T) {
	s := clustertest.Parallel(t)
	sh := submitter(s)
	follow := sh.submit("llama", "--nodes=2", "--gpus=8", "-f", "-e", "GREETING=hello, rank", "--", "sh", "-c", `echo "$GREETING $RANK of $WORLD_SIZE"`)
	follow.awaitsNote("job.batch/llama created", "llama is Queued")
	s.WithNodes(2)
	follow.exits(0).prints(`^\[0\] hello, rank 0 of 2$`).prints(`^\[1\] hello, rank 1 of 2$`)
	sh.submit("llama").exits(1).notes("already exists")

	s.Delete(s.WaitJob("llama", batchv1.JobComplete))
	sh.submit("llama", "--set", "max-restarts=0", "-f", "--", "sh", "-c", "echo NaN; exit 42").exits(42).prints("NaN").notes("llama failed")
	sh.start("logs", "llama", "-f").exits(42).prints("NaN")
	sh.start("wait", "llama").exits(42)
	sh.start("wait", "llama", "--for=running").exits(42)
	sh.succeeds("logs", "llama").prints("NaN")
}

func TestRunPrintsTheJobThatItWouldCreate(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	sh := submitter(s)
	s.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "code"}})
	offline := sh
	offline.kubeconfig = os.DevNull
	printed := offline.submit("sweep", "--nodes=2", "--gpus=2", "--array=2", "--max-runtime=2d", "--priority-class", s.PriorityClass(10),
		"--volume", "configmap/code:/code:ro", "--dry-run=client", "-o", "yaml").exits(0).prints("mountPath: /code", "mountPath: /dev/shm", "medium: Memory")
	var job batchv1.Job
	s.Must(yaml.UnmarshalStrict([]byte(printed.out.String()), &job))
	sh.submit("sweep", "--dry-run=server").exits(0).prints(`created \(dry run\)`)
	s.Create(&job)
	s.WaitRunning("sweep-0", 2)
	s.Equal("the group", s.Env(s.WaitRunning("sweep-1", 2)[0])["MUSTER_GROUP"], "1")
	sh.succeeds("queue").prints(`^Running: 2`, `^sweep-\d \S+ 10 2 4 2d `)

	sh.submit("Bad_Name", "--nodes=0", "--volume", "data").exits(1).notes("not a name", "--nodes is 0", "--volume")
	offline.submit("docker", "--volume", "data:/data:rw", "--dry-run=client", "-o", "yaml").exits(0).prints("mountPath: /data$")
	offline.submit("option", "--volume", "data:/data:readonly", "--dry-run=client").exits(1).notes("--volume")
	sh.submit("halves", "--nodes=4", "--set", "size=2", "-f").exits(1).notes("--follow takes one gang")
	sh.submit("typo", "--set", "framwork=jax").exits(1).notes("framework")
	sh.submit("late", "--max-runtime", "soon").exits(1).notes("max-runtime")
	sh.submit("two", "python").exits(1).notes("the command after --")
}

func TestWaitReturnsAtTheStartTheEndOrTheTimeout(t *testing.T) {
	s := clustertest.Parallel(t)
	sh := researcher(s, reading, "pods", "configmaps")
	s.Create(s.Gang("llama").GPUs(8).Job(1))
	s.WaitPhase("llama", gang.Queued)
	sh.fails("wait", "llama", "--timeout=2s").notes("timed out after 2s")
	started, ended := sh.start("wait", "llama", "--for=running"), sh.start("wait", "llama")
	s.WithNodes(1)
	started.exits(0)
	select {
	case <-ended.done:
		t.Fatalf("the gang still runs: %s", ended)
	default:
	}
	s.ExitAll(s.WaitRunning("llama", 1), 0)
	ended.exits(0)
	sh.fails("wait", "llama", "--for=done").notes("expected succeeded or running")
}

func TestWaitIsForTheJobOfThatNameAndNotForAnEarlierRun(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	sh := submitter(s)
	s.CreatePods(s.Gang("llama").Pods(1)...)
	s.ExitAll(s.WaitRunning("llama", 1), 9)
	sh.start("wait", "llama").exits(9)

	job := s.Gang("llama").Priority("missing").Job(1)
	s.Create(job)
	waiting := sh.start("wait", "llama")
	waiting.awaitsNote("The Job has no pods yet")
	s.Delete(job)
	waiting.exits(1).notes("Job llama was deleted")
}

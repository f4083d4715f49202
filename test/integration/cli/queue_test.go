package cli

import (
	"errors"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestUpdateLowersFreelyAndRaisesWithTheRole(t *testing.T) {
	s := clustertest.Serial(t).WithNodes(1)
	sh, low, middle, high := submitter(s), s.PriorityClass(1), s.PriorityClass(10), s.PriorityClass(100)
	s.Create(s.Gang("holder").GPUs(8).Priority(high).Set("max-runtime", "3h").Job(1))
	pods := s.WaitRunning("holder", 1)
	for _, name := range []string{"one", "two"} {
		s.Create(s.Gang(name).GPUs(8).Priority(middle).Set("max-runtime", "1h").Job(1))
		s.WaitPhase(name, gang.Queued)
	}
	queue := []string{"queue"}
	sh.shows(queue, `^# NAME TEAM PRIORITY PODS GPUS LIMIT WAITED START REASON$`,
		`^\d+ one `+s.Namespace+` 10 1 8 60m \w+ in \w+ NoRoom`, `^\d+ two `, `^Running: 1`, `^holder \S+ 100 1 8 3h \w+ \w+ Running`)

	sh.succeeds("update", "one", "--priority-class", low, "--max-runtime", "4d").prints("job/one updated")
	sh.shows(queue, `^\d+ two \S+ 10 `, `^\d+ one \S+ 1 1 8 4d `)
	sh.succeeds("update", "holder", "--max-runtime", "2h")
	sh.fails("update", "one", "--priority-class", high).notes("raising a gang's priority.*muster-raise")
	sh.fails("update", "one", "--priority-class", "").notes("muster-raise")
	sh.fails("update", "holder", "--max-runtime", "4d").notes("raising the limit.*muster-raise")
	sh.fails("update", "holder", "--max-runtime", "").notes("muster-raise")
	sh.fails("update", "one", "--priority-class", "missing").notes("no PriorityClass")
	sh.fails("update", "one", "--max-runtime", "soon").notes("max-runtime")

	sh.bind("muster-raise")
	sh.succeeds("update", "holder", "--max-runtime", "4d")
	sh.succeeds("update", "one", "--priority-class", s.PriorityClass(50))
	sh.shows(queue, `^\d+ one \S+ 50 `, `^\d+ two `, `^holder \S+ 100 1 8 4d `)
	s.Must(s.Undisturbed(pods...)())

	sh.succeeds("update", "holder", "--max-runtime", "1s")
	s.WaitReason("holder", gang.Failed, gang.ReasonMaxRuntime)
	first := s.WaitRunning("one", 1)
	sh.fails("update", "holder", "--max-runtime", "1h").notes("has ended")

	sh.succeeds("update", "two", "--priority-class", high)
	s.WaitRunning("two", 1)
	if s.Undisturbed(first...)() == nil {
		t.Error("two runs in the room of a pod that still does")
	}
}

// bind gives the shell's user a ClusterRole in the namespace, and waits until the authorizer knows.
func (sh shell) bind(role string) {
	sh.T.Helper()
	sh.Create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: sh.Namespace, Name: role},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: sh.user}},
	})
	sh.Eventually(sh.tryPriorityAtCreation)
}

func (sh shell) tryPriorityAtCreation() error {
	job := sh.Gang("urgent").Job(1)
	job.Annotations = map[string]string{gang.KeyPriorityClass: sh.PriorityClass(100)}
	_, err := sh.client.BatchV1().Jobs(sh.Namespace).Create(sh.T.Context(), job, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func TestCreatingAnOwnerWithAPriorityTakesTheRole(t *testing.T) {
	s := clustertest.Parallel(t)
	sh := submitter(s)
	s.Eventually(func() error {
		if err := sh.tryPriorityAtCreation(); err == nil || !strings.Contains(err.Error(), "muster-raise") {
			return errors.Join(errors.New("want a refusal that names the role"), err)
		}
		return nil
	})
	sh.bind("muster-raise")
}

func TestGetSelectsAndListsWhatHasNoPods(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(3)
	sh := submitter(s)
	llama := s.Gang("llama").GPUs(8).Label("project", "llm").Job(3)
	later := s.Gang("later").GPUs(8).Job(2, func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
	s.Create(llama, later)
	pods := s.WaitRunning("llama", 3)
	sh.succeeds("get").prints(`^later Assembling 0/2 16 0 \w+ Suspended`, `^llama Running`)
	sh.succeeds("get", "-o", "name", "-l", "project=llm").printsExactly("llama\n")
	sh.succeeds("get", "-o", "name", "--phase", "assembling,Failed").printsExactly("later\n")
	sh.fails("get", "--phase", "pending").notes("not one of")

	watch := sh.start("get", "llama", "-w", "-o", `jsonpath={.attempt}:{.phase}:{.gpus}{"\n"}`)
	watch.awaits("Running:24")
	s.Exit(pods[1], 1)
	watch.awaits("^1:Running:24")
	for line := range strings.Lines(watch.out.String()) {
		if !strings.HasSuffix(line, ":24\n") {
			t.Errorf("the GPUs changed during a restart: %s", watch)
		}
	}

	selected, all := sh.start("get", "-w", "-l", "project=llm", "--phase", "running"), sh.start("get", "-w")
	selected.awaits("^llama Running")
	all.awaits("^later Assembling")
	s.Delete(llama)
	selected.awaits(`^llama ([^R\s]|Re)`)
	sh.shows([]string{"get", "-o", "name"}, `\Alater\n\z`)
	s.Delete(later)
	all.awaits("^later Deleted")
}

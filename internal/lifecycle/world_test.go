package lifecycle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

var settings = Settings{
	BindTimeout: time.Minute, StartTimeout: 15 * time.Minute, ReplaceTimeout: 5 * time.Minute, NodeTimeout: time.Minute,
	TerminationTimeout: 2 * time.Minute, RestartDelay: time.Second, ClusterDomain: "cluster.local",
}

// keys are muster.dev annotations, without the prefix.
type keys map[string]string

// world plays the cluster's part around Decide. Pod g-N has the index N, and is planned on node nN.
type world struct {
	*testing.T
	State
	Decision Decision
	keys     keys
	owner    *workload.Owner
	serial   int
}

// newWorld has the pods of a gang. Kind is that of their owner, or empty for bare pods.
func newWorld(t *testing.T, kind string, size int, k keys) *world {
	w := &world{T: t, keys: k}
	w.Key, w.Now = gang.Key{Namespace: "ns", Name: "g"}, time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	w.Nodes, w.Owners = map[string]Node{}, map[types.UID]*workload.Owner{}
	if kind != "" {
		w.newOwner(kind, size)
	}
	for i := range size {
		w.create(i)
	}
	return w
}

func running(t *testing.T, kind string, size int, k keys) *world {
	w := newWorld(t, kind, size, k)
	w.launch()
	w.expect(gang.Running, gang.ReasonStarted)
	return w
}

func (w *world) uid() types.UID {
	w.serial++
	return types.UID(strconv.Itoa(w.serial))
}

func (w *world) newOwner(kind string, size int) {
	w.owner = &workload.Owner{OwnerRef: gang.OwnerRef{APIVersion: "apps/v1", Kind: kind, Name: "g", UID: w.uid()}, Size: size}
	if kind == "Job" {
		w.owner.APIVersion, w.owner.Rules = "batch/v1", workload.Rules{Indexed: true, Completions: size, BackoffLimit: 6}
	}
	w.Owners[w.owner.UID] = w.owner
}

func (w *world) create(index int, extra ...keys) *member.Member {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ns", Name: fmt.Sprintf("g-%d", index), UID: w.uid(), CreationTimestamp: metav1.NewTime(w.Now),
		Labels: map[string]string{gang.Label: "g"}, Annotations: map[string]string{gang.AnnotationGang: "g", gang.Prefix + "rank": strconv.Itoa(index)},
	}}
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: gang.Gate}}
	pod.Spec.Containers = []corev1.Container{{Name: "c", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")},
	}}}
	for _, k := range append([]keys{w.keys}, extra...) {
		for key, value := range k {
			if pod.Annotations[gang.Prefix+key] = value; value == "" {
				delete(pod.Annotations, gang.Prefix+key)
			}
		}
	}
	if o := w.owner; o != nil {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, UID: o.UID, Controller: new(true)}}
		pod.Labels["controller-revision-hash"] = o.Revision
	}
	m := member.Of(pod, gang.Defaults{})
	if m.Spec == nil {
		w.Fatal(m.Problem)
	}
	w.Members = append(w.Members, m)
	w.Nodes[fmt.Sprintf("n%d", index)] = Node{Address: fmt.Sprintf("10.0.0.%d", index)}
	return m
}

// pod is the newest of an index.
func (w *world) pod(index int) *member.Member {
	for _, m := range slices.Backward(w.Members) {
		if m.Name == fmt.Sprintf("g-%d", index) {
			return m
		}
	}
	w.Fatalf("no pod %d", index)
	return nil
}

func (w *world) member(uid types.UID) *member.Member {
	return w.Members[slices.IndexFunc(w.Members, func(m *member.Member) bool { return m.UID == uid })]
}

// decide runs until the record settles. Each record passes through its stored form, as after a restart of Muster.
func (w *world) decide() {
	w.Helper()
	encode := func(rec *gang.Record) map[string]string {
		if rec == nil {
			return nil
		}
		data, err := rec.Encode()
		if err != nil {
			w.Fatal(err)
		}
		return data
	}
	for range 10 {
		before := encode(w.Record)
		w.Decision = Decide(settings, &w.State)
		if diff := cmp.Diff(before, encode(w.Record)); diff != "" {
			w.Fatalf("Decide changed its argument:\n%s", diff)
		}
		after := encode(w.Decision.Record)
		w.Members = slices.DeleteFunc(w.Members, func(m *member.Member) bool { return m.Gone })
		w.Record, _ = gang.DecodeRecord(after)
		if cmp.Equal(before, after) || w.Decision.Bindings != nil {
			return
		}
	}
	w.Fatalf("the record does not settle: %+v", w.Record)
}

func (w *world) wait(d time.Duration) {
	w.Helper()
	w.Now = w.Now.Add(d)
	w.decide()
}

// assemble takes the gang's want to the barrier. Nodes overrides where ranks go.
func (w *world) assemble(nodes map[int]string) {
	w.Helper()
	w.decide()
	if w.Decision.Usage.Want == nil {
		w.Fatalf("the gang wants no room: %+v", w.Record)
	}
	w.plan(nodes)
	w.decide()
}

func (w *world) plan(nodes map[int]string) {
	w.Plan = &Plan{}
	for _, a := range w.Decision.Usage.Want.Assignments {
		if m := w.member(a.Pod); !m.Bound() {
			if a.Node, m.Gated = nodes[a.Rank], false; a.Node == "" {
				a.Node = fmt.Sprintf("n%d", a.Rank)
			}
			w.Plan.Assignments = append(w.Plan.Assignments, a)
		}
	}
}

// bind writes the first few Bindings of the plan, and forgets it.
func (w *world) bind(count int) {
	for _, a := range w.Plan.Assignments[:count] {
		m, annotations := w.member(a.Pod), w.Decision.Bindings[a.Pod]
		m.Node, m.Run, m.Lingers = a.Node, annotations[gang.AnnotationRun], true
		m.Rank, _ = strconv.Atoi(annotations[gang.AnnotationRank])
		m.Attempt, _ = strconv.Atoi(annotations[gang.AnnotationAttempt])
	}
	w.Plan = nil
}

func (w *world) launch() {
	w.Helper()
	w.assemble(nil)
	w.bind(len(w.Plan.Assignments))
	for _, m := range w.Members {
		if m.Occupies() {
			m.Started, m.IP = true, fmt.Sprintf("10.1.0.%s", m.UID)
		}
	}
	w.decide()
}

func (w *world) fault(index int, reason gang.Reason) *member.Member {
	m := w.pod(index)
	m.Fault = &member.Fault{Reason: reason, What: "broke", ExitCode: 3, At: w.Now, Order: uint64(w.serial)}
	m.Terminal, m.Lingers = true, false
	w.serial++
	return m
}

func (w *world) finish(index int) {
	m := w.pod(index)
	m.Done, m.Finished, m.Terminal, m.Succeeded, m.Lingers = true, w.Now, true, true, false
}

// recreate replaces every pod, as an owner does.
func (w *world) recreate() {
	w.Members = nil
	for i := range w.owner.Size {
		w.create(i)
	}
}

func (w *world) expect(phase gang.Phase, reason gang.Reason, inMessage ...string) {
	w.Helper()
	w.decide()
	if w.Record == nil || w.Record.Phase != phase || w.Record.Reason != reason ||
		slices.ContainsFunc(inMessage, func(part string) bool { return !strings.Contains(w.Record.Message, part) }) {
		w.Fatalf("want %s, %s %q; the record is %+v", phase, reason, inMessage, w.Record)
	}
}

// expectNoUsage wants a gang to hold and ask for nothing. Its profile may be any.
func (w *world) expectNoUsage() {
	w.Helper()
	equal(w, "usage", w.Decision.Usage, Usage{Run: w.Record.State.Run, Profile: w.Decision.Usage.Profile})
}

func equal[T any](w *world, what string, got, want T) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func names(members []*member.Member) string {
	var list []string
	for _, m := range members {
		list = append(list, m.Name)
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

package inspect

import (
	"encoding/json"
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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
)

var (
	gpus  = []corev1.ResourceName{"nvidia.com/gpu"}
	llama = gang.Key{Namespace: "team", Name: "llama"}
	noon  = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
)

type podChange func(*corev1.Pod)

// pod is a gated member of llama, a gang of two, with four GPUs.
func pod(name string, changes ...podChange) *corev1.Pod {
	four := corev1.ResourceList{gpus[0]: resource.MustParse("4")}
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: llama.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(noon),
			Labels:      map[string]string{gang.Label: llama.Name},
			Annotations: map[string]string{gang.AnnotationGang: llama.Name, gang.Prefix + "size": "2"},
		},
		Spec: corev1.PodSpec{
			SchedulingGates: []corev1.PodSchedulingGate{{Name: gang.Gate}},
			Containers:      []corev1.Container{{Name: "proxy"}, {Name: "train", Resources: corev1.ResourceRequirements{Requests: four, Limits: four}}},
		},
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func annotated(key, value string) podChange {
	return func(p *corev1.Pod) { p.Annotations[key] = value }
}

func bound(run string, attempt, rank int) podChange {
	return func(p *corev1.Pod) {
		p.Spec.NodeName, p.Spec.SchedulingGates = "gpu-"+strconv.Itoa(rank), nil
		p.Annotations[gang.AnnotationRun] = run
		p.Annotations[gang.AnnotationAttempt] = strconv.Itoa(attempt)
		p.Annotations[gang.AnnotationRank] = strconv.Itoa(rank)
		p.Status.PodIP, p.Status.HostIP = "10.1.0.1", "10.0.0.1"
	}
}

func trainer(phase corev1.PodPhase, state corev1.ContainerState) podChange {
	return func(p *corev1.Pod) {
		p.Status.Phase, p.Status.ContainerStatuses = phase, []corev1.ContainerStatus{{Name: "train", State: state}}
		if state.Running != nil {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
	}
}

var running = trainer(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})

func exited(phase corev1.PodPhase, code int32, reason string) podChange {
	return trainer(phase, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}})
}

func waiting(reason, message string) podChange {
	return trainer(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
}

func deleted(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: noon} }

func stored(t *testing.T, r gang.Record) *corev1.ConfigMap {
	t.Helper()
	r.Gang, r.Size, r.State.Run = llama.Name, 2, "now"
	data, err := r.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return &corev1.ConfigMap{Data: data, ObjectMeta: metav1.ObjectMeta{
		Namespace: llama.Namespace, Name: gang.RecordName(llama.Name), Labels: map[string]string{gang.LabelManagedBy: gang.Manager},
	}}
}

func shelve(objects ...runtime.Object) shelf {
	all := shelf{}
	for _, object := range objects {
		all.put(object)
	}
	return all
}

func joined(objects ...runtime.Object) *Gang {
	return (&Source{GPUs: gpus}).join(shelve(objects...), []gang.Key{llama})[0]
}

func TestJoin(t *testing.T) {
	newer := stored(t, gang.Record{Phase: gang.Running})
	newer.Data["version"] = "2"
	foreign := stored(t, gang.Record{Phase: gang.Running})
	foreign.Name = "settings"
	for name, c := range map[string]struct {
		objects []runtime.Object
		want    string
	}{
		"in its first second a gang is known by its pods": {
			[]runtime.Object{pod("a")},
			"Assembling 0/2 4 GPUs [a]",
		},
		"the record's demand counts pods that do not exist": {
			[]runtime.Object{stored(t, gang.Record{Phase: gang.Restarting, Demand: corev1.ResourceList{gpus[0]: resource.MustParse("8")}})},
			"Restarting 0/2 8 GPUs []",
		},
		"members come in rank order, and one that is leaving is not ready": {
			[]runtime.Object{stored(t, gang.Record{Phase: gang.Running}), pod("0"), pod("a", bound("now", 0, 1), running), pod("b", bound("now", 0, 0), running, deleted)},
			"Running 1/2 12 GPUs [b a 0]",
		},
		"pods of an earlier run are left out": {
			[]runtime.Object{stored(t, gang.Record{Phase: gang.Queued}), pod("old", bound("before", 0, 0), running), pod("new")},
			"Queued 0/2 4 GPUs [new]",
		},
		"pods of an earlier attempt come last and count for nothing": {
			[]runtime.Object{stored(t, gang.Record{Phase: gang.Restarting, Attempt: 1}), pod("a", bound("now", 0, 0), running), pod("b")},
			"Restarting 0/2 4 GPUs [b a]",
		},
		"a newer record does not hide the pods": {
			[]runtime.Object{newer, pod("a", bound("now", 0, 0), running)},
			"Unknown 1/2 4 GPUs [a]",
		},
		"bound pods with no record are not said to be assembling": {
			[]runtime.Object{pod("a", bound("now", 0, 0), running)},
			"Unknown 1/2 4 GPUs [a]",
		},
		"a ConfigMap that is no record and a pod that was never admitted make no gang": {
			[]runtime.Object{foreign, pod("a", annotated(gang.AnnotationGang, ""))},
			"Deleted 0/0 0 GPUs []",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := joined(c.objects...)
			var pods []string
			for _, m := range g.Members {
				pods = append(pods, m.Pod)
			}
			if got := fmt.Sprintf("%s %d/%d %d GPUs %v", g.Phase, g.Ready, g.Size, g.GPUs, pods); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestMemberState(t *testing.T) {
	on := bound("now", 0, 0)
	because := func(reason, message string) podChange {
		return func(p *corev1.Pod) {
			p.Status.Phase, p.Status.Reason, p.Status.Message = corev1.PodFailed, reason, message
		}
	}
	kueue := func(p *corev1.Pod) {
		p.Spec.SchedulingGates = append(p.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: "kueue"})
	}
	setup := func(p *corev1.Pod) {
		p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "fetch", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 2}}}}
	}
	record := &gang.Record{Phase: gang.Running, State: gang.State{Done: []int{1}}}
	for want, changes := range map[string][]podChange{
		"Gated waiting":                             nil,
		"Gated waiting also by kueue":               {kueue},
		"Scheduling waiting":                        {func(p *corev1.Pod) { p.Spec.SchedulingGates = nil }},
		"Starting waiting":                          {on},
		"AwaitingPeers waiting":                     {on, waiting("CreateContainerConfigError", "couldn't find key env.master in ConfigMap team/muster-llama")},
		"CreateContainerConfigError broken no such": {on, waiting("CreateContainerConfigError", "no such")},
		"ImagePullBackOff broken Back-off":          {on, waiting("ImagePullBackOff", "Back-off")},
		"Init:Error broken fetch: exit code 2":      {on, waiting("PodInitializing", ""), setup},
		"Running working":                           {on, running},
		"Terminating waiting":                       {on, running, deleted},
		"OOMKilled broken exit code 137":            {on, exited(corev1.PodFailed, 137, "OOMKilled")},
		"Evicted broken low on memory":              {on, because("Evicted", "low on memory")},
		// Muster stops a sidecar through the pod's deadline, which fails the pod.
		"Completed done":                                 {bound("now", 0, 1), exited(corev1.PodRunning, 0, "Completed"), because("DeadlineExceeded", "too long")},
		"Stopped broken exit code 0":                     {on, exited(corev1.PodRunning, 0, "Completed"), because("DeadlineExceeded", "too long")},
		"Standby waiting runs only if the gang restarts": {func(p *corev1.Pod) { p.Annotations[gang.KeyRank] = "1" }},
		"Stopped broken exit code 143":                   {on, exited(corev1.PodRunning, 143, "Error"), because("DeadlineExceeded", "too long")},
	} {
		m := memberOf(pod("a", slices.Concat([]podChange{func(p *corev1.Pod) { p.Annotations[gang.KeyRank] = "0" }}, changes)...), record, gpus)
		if got := strings.TrimSpace(fmt.Sprintf("%s %s %s", m.State, m.Health, m.Detail)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMemberAddressIsTheOneThatPeersUse(t *testing.T) {
	named := func(p *corev1.Pod) { p.Spec.Hostname, p.Spec.Subdomain = "llama-0", "muster-llama" }
	for mode, want := range map[string]string{"pod-ip": "10.1.0.1", "node-ip": "10.0.0.1", "dns": "llama-0.muster-llama"} {
		changes := []podChange{bound("now", 0, 0), named, annotated(gang.Prefix+"address", mode)}
		if mode == "node-ip" {
			changes = append(changes, annotated(gang.Prefix+"host-ports", "1"))
		}
		if got := memberOf(pod("a", changes...), nil, gpus).Address; got != want {
			t.Errorf("%s: got %q, want %q", mode, got, want)
		}
	}
}

func TestRankIsKnownBeforeTheBindWhereThePodDeclaresIt(t *testing.T) {
	m := memberOf(pod("a", annotated(gang.Prefix+"size", "4"), annotated(gang.Prefix+"roles", "ps=2,worker=2"),
		annotated(gang.Prefix+"role", "worker"), annotated(gang.Prefix+"rank", "1")), nil, gpus)
	if m.Rank != 3 || m.Role != "worker" {
		t.Errorf("got rank %d and role %q, want 3 and worker", m.Rank, m.Role)
	}
}

func TestNoTextKeepsItsControlCharacters(t *testing.T) {
	const text = "a\x1b]0;b\a\u009b2J\u202e\n"
	owner := gang.OwnerRef{APIVersion: text, Kind: text, Name: text, UID: text}
	g := joined(
		stored(t, gang.Record{
			Phase: gang.Failed, Reason: text, Message: text, Progress: text, Demand: corev1.ResourceList{text: resource.MustParse("1")},
			Failure: &gang.Failure{Reason: text, Message: text, Pod: text, UID: text, Node: text, Container: text},
			State:   gang.State{Owners: []gang.OwnerRef{owner}, Policy: gang.Policy{OnFailure: text}},
		}),
		pod("a", bound("now", 0, 0), waiting(text, text)),
	)
	g.Events = fold([]*corev1.Event{{Type: text, Reason: text, Message: text, Source: corev1.EventSource{Component: text}}})
	encoded, err := json.Marshal(g)
	if err != nil {
		t.Fatal(err)
	}
	// JSON escapes some of them, and leaves the others as they are.
	if strings.ContainsAny(string(encoded), "\\\u009b\u202e") {
		t.Errorf("a control character is left in %s", encoded)
	}
}

func TestHint(t *testing.T) {
	all := shelve(pod("llama-0-x7k2p"), pod("b", annotated(gang.AnnotationGang, "serve-5d8f7c9b4")))
	for name, want := range map[string]string{
		"lama":          `: did you mean "llama"?`,
		"serve":         `: did you mean "serve-5d8f7c9b4"?`,
		"llama-0-x7k2p": `: that is a pod of the gang "llama"`,
		"mistral":       "",
	} {
		if got := all.hint(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestEventsAreOrderedAndFolded(t *testing.T) {
	event := func(version, about, from, reason, message string) *corev1.Event {
		return &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}, InvolvedObject: corev1.ObjectReference{UID: types.UID(about)},
			LastTimestamp: metav1.NewTime(noon), Source: corev1.EventSource{Component: from}, Reason: reason, Message: message,
		}
	}
	about := map[types.UID][]*corev1.Event{
		"a": {
			event("100", "a", "muster", "Placed", "again"), event("98", "a", "muster", "Placed", "first"), event("101", "a", "kubelet", "BackOff", "of a"),
			event("99", "a", "kubelet", "Failed", "Error: couldn't find key env.master in ConfigMap team/muster-llama"),
		},
		"b":     {event("102", "b", "kubelet", "BackOff", "of b")},
		"other": {event("103", "other", "muster", "Placed", "another gang's")},
	}
	var got []string
	for _, e := range fold(joined(pod("a"), pod("b")).eventsIn(about)) {
		got = append(got, fmt.Sprintf("%s x%d", e.Message, e.Count))
	}
	if diff := cmp.Diff([]string{"first x1", "again x1", "of b x2"}, got); diff != "" {
		t.Error(diff)
	}
}

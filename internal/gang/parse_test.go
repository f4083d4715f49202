package gang_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

var gpuDefaults = gang.Defaults{GPUResources: []corev1.ResourceName{"nvidia.com/gpu", "amd.com/gpu"}}

// keyed is a pod of the Job "train", with keys given as "name: value".
func keyed(keys ...string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Labels:          map[string]string{gang.Label: "auto"},
			Annotations:     map[string]string{},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "train", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}
	for _, key := range keys {
		name, value, _ := strings.Cut(key, ":")
		pod.Annotations[gang.Prefix+name] = value
	}
	return pod
}

func changed(pod *corev1.Pod, change func(*corev1.Pod)) *corev1.Pod {
	change(pod)
	return pod
}

func bare(keys ...string) *corev1.Pod {
	return changed(keyed(keys...), func(p *corev1.Pod) { p.OwnerReferences, p.Labels[gang.Label] = nil, "train" })
}

func holding(pod *corev1.Pod, containers ...corev1.Container) *corev1.Pod {
	pod.Spec.Containers = containers
	return pod
}

func withGPUs(name string, kind corev1.ResourceName, count string) corev1.Container {
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{kind: resource.MustParse(count)}}}
}

func TestParseReads(t *testing.T) {
	type spec = gang.Spec
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		want func(*spec)
	}{
		"the label alone":  {keyed(), func(*spec) {}},
		"auto in any case": {changed(keyed(), func(p *corev1.Pod) { p.Labels[gang.Label] = "AUTO" }), func(*spec) {}},
		"a name keeps its case": {changed(keyed(), func(p *corev1.Pod) { p.Labels[gang.Label] = "My_Gang" }),
			func(s *spec) { s.Name, s.Auto = "My_Gang", false }},
		"an orphan keeps the name and keys that it was admitted with": {
			changed(keyed("on-failure: restart"), func(p *corev1.Pod) { p.OwnerReferences, p.Annotations[gang.AnnotationGang] = nil, "was" }),
			func(s *spec) { s.Name, s.OnFailure = "was", gang.Restart }},
		"a key as a label": {changed(keyed(), func(p *corev1.Pod) { p.Labels[gang.KeySize] = "4" }), func(s *spec) { s.Size = 4 }},
		"a label and an annotation that agree": {changed(keyed("cleanup: ALL "), func(p *corev1.Pod) { p.Labels[gang.KeyCleanup] = "all" }),
			func(s *spec) { s.Cleanup = gang.CleanupAll }},
		"the largest size":             {keyed("size: 8192"), func(s *spec) { s.Size = 8192 }},
		"elastic":                      {keyed("min-size: 2"), func(s *spec) { s.MinSize = 2 }},
		"a minimum of all is no range": {keyed("size: 4", "min-size: 4"), func(s *spec) { s.Size = 4 }},
		"roles with spaces, case and an empty one": {keyed("roles: PS = 2 , heter=0, worker=4,", "role: Ps", "rank: 1", "success: Worker"), func(s *spec) {
			s.Roles = []gang.Role{{Name: "ps", Count: 2}, {Name: "worker", Count: 4}}
			s.Size, s.Role, s.Success = 6, "ps", "worker"
		}},
		"the only role goes without saying": {keyed("roles: trainer=3"), func(s *spec) {
			s.Roles, s.Size, s.Role = []gang.Role{{Name: "trainer", Count: 3}}, 3, "trainer"
		}},
		"the host network": {changed(keyed(), func(p *corev1.Pod) { p.Spec.HostNetwork = true }),
			func(s *spec) { s.HostPorts, s.Address = 1, gang.NodeIP }},
		"the host network without ports": {changed(keyed("host-ports: 0"), func(p *corev1.Pod) { p.Spec.HostNetwork = true }),
			func(s *spec) { s.Address = gang.NodeIP }},
		"host ports":              {keyed("host-ports: 3"), func(s *spec) { s.HostPorts, s.Address = 3, gang.NodeIP }},
		"host ports and names":    {keyed("host-ports: 3", "address: DNS"), func(s *spec) { s.HostPorts, s.Address = 3, gang.DNS }},
		"hosts in both spellings": {keyed("hosts: A.x = 2, b,\n b"), func(s *spec) { s.Hosts = []string{"A.x", "A.x", "b", "b"} }},
		"topology": {keyed("topology: example.com/Rack", "prefer-topology: zone, rack"),
			func(s *spec) { s.Topology, s.PreferTopology = "example.com/Rack", []string{"zone", "rack"} }},
		"outcome": {keyed("success: Leader", "on-failure: Replace", "max-restarts: 0", "cleanup: On-Success", "framework: JAX", "mode: X"), func(s *spec) {
			s.Success, s.OnFailure, s.MaxRestarts, s.Cleanup, s.Framework, s.Mode = "leader", gang.Replace, new(0), gang.CleanupOnSuccess, "jax", "x"
		}},
		"durations": {keyed("ttl: 0", "max-runtime: 2D", "assemble-timeout: 1h 30m", "stall-timeout: 90 s", "progress: 8080/v1/Steps?all=1"), func(s *spec) {
			s.TTL, s.MaxRuntime, s.AssembleTimeout, s.StallTimeout = new(time.Duration(0)), 48*time.Hour, 90*time.Minute, 90*time.Second
			s.Progress = &gang.Probe{Port: 8080, Path: "/v1/Steps?all=1"}
		}},
		"time limits": {keyed("max-runtime: 1h", "on-timeout: Requeue", "crash-grace: 0", "start-timeout: 2h"), func(s *spec) {
			s.MaxRuntime, s.OnTimeout, s.CrashGrace, s.StartTimeout = time.Hour, gang.TimeoutRequeues, time.Second, 2*time.Hour
		}},
		"the deadline that Muster stops a pod with": {changed(keyed(), func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(gang.StopDeadline)) }), func(*spec) {}},
		"progress without a path":                   {keyed("progress: 80"), func(s *spec) { s.Progress = &gang.Probe{Port: 80, Path: "/"} }},
		"the pod's deadline": {changed(keyed(), func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(60)) }),
			func(s *spec) { s.MaxRuntime, s.RuntimeFromPod = time.Minute, true }},
		"max-runtime over the pod's deadline": {changed(keyed("max-runtime: 1h"), func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(60)) }),
			func(s *spec) { s.MaxRuntime = time.Hour }},
		"a window": {keyed("start: CRON_TZ=Asia/Tokyo  0 22 * * MON-FRI", "stop: @daily"),
			func(s *spec) { s.Window = &gang.Window{Start: "CRON_TZ=Asia/Tokyo 0 22 * * MON-FRI", Stop: "@daily"} }},
		"the first container with GPUs counts": {holding(keyed(), corev1.Container{Name: "log"}, withGPUs("main", "amd.com/gpu", "8")),
			func(s *spec) {
				s.Containers, s.Awaited, s.Procs, s.HasGPUs = []string{"log", "main"}, []string{"log"}, 8, true
			}},
		"procs-per-pod over GPUs": {holding(keyed("procs-per-pod: 1"), withGPUs("main", "nvidia.com/gpu", "8")), func(s *spec) { s.HasGPUs = true }},
		"a mesh proxy does not count": {holding(keyed(), corev1.Container{Name: "istio-proxy"}, corev1.Container{Name: "main"}),
			func(s *spec) { s.Containers = []string{"istio-proxy", "main"} }},
		"kubectl's default container counts": {
			changed(holding(keyed(), withGPUs("helper", "nvidia.com/gpu", "1"), corev1.Container{Name: "main"}),
				func(p *corev1.Pod) { p.Annotations["kubectl.kubernetes.io/default-container"] = "main" }),
			func(s *spec) {
				s.Containers, s.Vital, s.Awaited, s.HasGPUs = []string{"helper", "main"}, []string{"helper"}, []string{"helper"}, true
			}},
		"only named containers bring GPUs, and init containers never count": {
			changed(holding(keyed("containers: fetch, main"), withGPUs("other", "nvidia.com/gpu", "4"), withGPUs("main", "nvidia.com/gpu", "2")),
				func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{{Name: "fetch"}} }),
			func(s *spec) { s.Containers, s.Procs, s.HasGPUs = []string{"main", "fetch"}, 2, true }},
	} {
		t.Run(name, func(t *testing.T) {
			want := &spec{
				Name: "train", Auto: true, Role: "worker", Procs: 1, Containers: []string{"main"}, Counted: []string{"main"},
				Framework: "pytorch", Address: gang.PodIP, Success: "all", Cleanup: gang.CleanupRunning, AssembleTimeout: 10 * time.Minute,
				OnTimeout: gang.TimeoutFails,
			}
			c.want(want)
			got, err := parse(c.pod)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("error %v, spec (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	const stop = "stop: 0 6 * * *"
	for want, pod := range map[string]*corev1.Pod{
		"sise: unknown key (did you mean muster.dev/size?)":                 keyed("sise: 4"),
		"Size: unknown key (did you mean muster.dev/size?)":                 keyed("Size: 4"),
		"procs: unknown key (did you mean muster.dev/procs-per-pod?)":       keyed("procs: 4"),
		"minSize: unknown key (did you mean muster.dev/min-size?)":          keyed("minSize: 4"),
		"max_restarts: unknown key (did you mean muster.dev/max-restarts?)": keyed("max_restarts: 4"),
		"Muster.dev/ttl: unknown key (did you mean muster.dev/ttl?)":        changed(keyed(), func(p *corev1.Pod) { p.Annotations["Muster.dev/ttl"] = "1h" }),
		`size: the label says "3" and the annotation "4"`:                   changed(keyed("size: 4"), func(p *corev1.Pod) { p.Labels[gang.KeySize] = "3" }),
		`gang: "" is neither auto nor a name`:                               changed(keyed(), func(p *corev1.Pod) { p.Labels[gang.Label] = "" }),
		"gang: auto names a gang after its controller":                      changed(keyed("size: 2"), func(p *corev1.Pod) { p.OwnerReferences = nil }),
		"size: required": bare(),
		"size: required, as Muster cannot tell it from this Job: add": changed(keyed(), func(p *corev1.Pod) { p.OwnerReferences[0].APIVersion = "example.com/v1" }),
		`size: "8193" is not a whole number from 1 to 8192`:           keyed("size: 8193"),
		`size: "0" is not`:                                                       keyed("size: 0"),
		`size: "4.0" is not`:                                                     keyed("size: 4.0"),
		`size: "a\x1b[2J" is not`:                                                keyed("size: a\x1b[2J"),
		"min-size: 5 is more than the gang's size of 4":                          keyed("size: 4", "min-size: 5"),
		"min-size: a gang with several roles":                                    keyed("roles: ps=1,worker=3", "min-size: 2"),
		"roles: they add up to 6, but muster.dev/size is 5":                      keyed("roles: ps=2,worker=4", "size: 5"),
		"roles: they add up to 8193":                                             keyed("roles: ps=1,worker=8192"),
		"roles: they add up to 0":                                                keyed("roles: worker=0"),
		`roles: "ps:2" is not name=count`:                                        keyed("roles: ps:2", "role: ps", "success: ps"),
		`roles: "ps" is named twice`:                                             keyed("roles: ps=1,PS=1"),
		`roles: "leader" has another meaning`:                                    keyed("roles: worker=2,leader=1"),
		"roles: is empty":                                                        keyed("roles: ,"),
		`role: "wroker" is not one of ps, worker (did you mean "worker"?)`:       keyed("roles: ps=1,worker=1", "role: wroker"),
		`role: "ps" needs muster.dev/roles`:                                      keyed("role: ps"),
		"role: required, as one of a, b":                                         keyed("roles: a=1,b=1"),
		`rank: "2" is not a whole number from 0 to 1`:                            keyed("roles: ps=2,worker=4", "role: ps", "rank: 2"),
		`containers: "mian" is not one of main (did you mean "main"?)`:           keyed("containers: mian"),
		"containers: required, as the pod has more than the 64":                  holding(keyed(), make([]corev1.Container, 65)...),
		"containers: names only init containers":                                 changed(keyed("containers: a"), func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{{Name: "a"}} }),
		`address: "podip" is not one of pod-ip, node-ip, dns (did you mean "pod`: keyed("address: podip"),
		`host-ports: "1001" is not a whole number from 0 to 1000`:                keyed("host-ports: 1001"),
		`procs-per-pod: "auto" is not`:                                           keyed("procs-per-pod: auto"),
		"hosts: it places 3 ranks, but the gang has 4":                           keyed("hosts: a=2,b", "size: 4"),
		`hosts: "a=99999999999" is not host or host=count`:                       keyed("hosts: a=99999999999"),
		`hosts: "a b" is not`:                                                    keyed("hosts: a b"),
		"hosts: more than the limit of 8192":                                     keyed("hosts: " + strings.Repeat("a=8192,", 8000)),
		`topology: "zone=a" is not the key of a node label`:                      keyed("topology: zone=a"),
		"topology: takes one node label":                                         keyed("topology: zone,rack"),
		`success: "chief" is not one of all, leader, worker`:                     keyed("success: chief"),
		`on-failure: "retry" is not one of fail, restart, replace`:               keyed("on-failure: retry"),
		`max-restarts: "-1" is not`:                                              keyed("max-restarts: -1"),
		`ttl: "30" is not a duration such as 90s, 1h30m or 2d`:                   keyed("ttl: 30"),
		`ttl: "1 30m" is not a duration`:                                         keyed("ttl: 1 30m"),
		`ttl: "-1h" is not a duration from 0s`:                                   keyed("ttl: -1h"),
		`ttl: "999999d" is not a duration`:                                       keyed("ttl: 999999d"),
		"on-timeout: requeue needs muster.dev/max-runtime":                       keyed("on-timeout: requeue"),
		"on-timeout: requeue is refused because bare pods":                       bare("size: 2", "on-timeout: requeue", "max-runtime: 1h"),
		`max-runtime: "0" is not a duration from 1s`:                             keyed("max-runtime: 0"),
		`progress: "http://host/x" is not port/path`:                             keyed("progress: http://host/x"),
		`progress: "80@host/x" is not port/path`:                                 keyed("progress: 80@host/x"),
		"stall-timeout: needs muster.dev/progress":                               keyed("stall-timeout: 1m"),
		"stop: required with muster.dev/start":                                   keyed("start: @daily"),
		`start: "0 25 * * *" is not a cron expression`:                           keyed("start: 0 25 * * *", stop),
		`unknown time zone "Mars/Olympus"`:                                       keyed("start: CRON_TZ=Mars/Olympus 0 1 * * *", stop),
		`unknown time zone "Local"`:                                              keyed("start: CRON_TZ=Local 0 1 * * *", stop),
		"no such day ever comes":                                                 keyed("start: 0 0 30 2 *", stop),
		"is not a number of ranks and a node label":                              keyed("segment: 0:rack"),
		"the window never opens":                                                 keyed("start: 0 6 * * 1", stop),
		"on-failure: restart is refused because bare pods":                       bare("size: 2", "on-failure: restart"),
		"start: a window with muster.dev/stop is refused because bare pods":      bare("size: 2", "start: @daily", stop),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := parse(pod)
			if problems, _ := errors.AsType[gang.Problems](err); len(problems) != 1 || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want that one problem", err)
			}
		})
	}
}

func TestParseNamesEveryProblemWithinBounds(t *testing.T) {
	pod := keyed("size: x", "ttl: y")
	if _, err := parse(pod); !strings.Contains(fmt.Sprint(err), "size: ") || !strings.Contains(fmt.Sprint(err), "ttl: ") {
		t.Errorf("got %v, want both keys named", err)
	}
	for i := range 1000 {
		pod.Annotations[fmt.Sprint(gang.Prefix, strings.Repeat("k", 200), i)] = ""
	}
	if _, err := parse(pod); !strings.HasSuffix(fmt.Sprint(err), "and 994 more") || len(err.Error()) > 2000 {
		t.Errorf("got %v, want a short message that counts the rest", err)
	}
}

// TestDisagreementCoversEveryKey fails for a key that is added without saying whether members must agree on it.
func TestDisagreementCoversEveryKey(t *testing.T) {
	const daily, hourly = "@daily", "30 * * * *"
	perPod := map[string]bool{"role": true, "rank": true, "procs-per-pod": true, "containers": true, "host-ports": true}
	values := map[string][]string{
		"gang": {"a", "b"}, "size": {"2", "3"}, "min-size": {"1", "2"}, "roles": {"ps=1,worker=2", "worker=2,ps=1"}, "role": {"ps", "worker", "roles: ps=1,worker=1"},
		"rank": {"0", "1"}, "framework": {"jax", "mpi"}, "mode": {"a", "b"}, "procs-per-pod": {"1", "2"}, "containers": {"main", "side"},
		"address": {"dns", "pod-ip"}, "host-ports": {"1", "2"}, "hosts": {"a=500,b", "a=500,c"}, "topology": {"a", "b"}, "prefer-topology": {"a,b", "b,a"},
		"success": {"all", "leader"}, "on-failure": {"fail", "replace"}, "max-restarts": {"0", "1"}, "cleanup": {"all", "none"}, "ttl": {"0", "1h"},
		"max-runtime": {"1h", "2h"}, "assemble-timeout": {"1h", "2h"}, "start": {daily, hourly, "stop: 1 1 * * *"}, "stop": {daily, hourly, "start: 1 1 * * *"},
		"on-timeout": {"fail", "requeue", "max-runtime: 1h"}, "crash-grace": {"1s", "2s"}, "start-timeout": {"1h", "2h"},
		"preemptible": {"true", "false"}, "progress": {"80/a", "80/b"}, "segment": {"2:rack", "4:rack"}, "stall-timeout": {"1h", "2h", "progress: 80"},
	}
	for _, key := range gang.Keys() {
		name := strings.TrimPrefix(key, gang.Prefix)
		if values[name] == nil {
			t.Fatalf("%s has no case", key)
		}
		member := func(value string) *gang.Spec {
			pod := holding(keyed(append([]string{name + ":" + value}, values[name][2:]...)...), corev1.Container{Name: "main"}, corev1.Container{Name: "side"})
			if key == gang.Label {
				pod.Labels[key] = value
			}
			return mustParse(t, pod)
		}
		a, b := values[name][0], values[name][1]
		if got, _, _ := member(a).Disagreement(member(a)); got != "" {
			t.Errorf("two members with %s: %s disagree on %s", key, a, got)
		}
		got, mine, theirs := member(a).Disagreement(member(b))
		if perPod[name] && got != "" || !perPod[name] && (got != key || mine == theirs) {
			t.Errorf("%s: %s against %s gave %q, %q, %q", key, a, b, got, mine, theirs)
		}
	}
}

func TestPodDeadlinesMayDiffer(t *testing.T) {
	limited := mustParse(t, changed(keyed(), func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(60)) }))
	if key, _, _ := limited.Disagreement(mustParse(t, keyed())); key != "" {
		t.Errorf("they disagree on %s", key)
	}
}

func mustParse(t *testing.T, pod *corev1.Pod) *gang.Spec {
	t.Helper()
	spec, err := parse(pod)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

// FuzzParse takes one key a line.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"size: 4\nmin-size: 2\nrank: 3", "roles: ps=2,worker=4\nrole: ps\nsuccess: worker", "hosts: a=2,b,b\nsize: 4", "ttl: 1d2h3.5m\nmax-runtime: 1w",
		"start: CRON_TZ=Europe/Berlin */5 2 1-7 * 0\nstop: @weekly", "progress: 80/a?b=%41\nstall-timeout: 9s", "containers: main,\ntopology: a/b", "\x00: \xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pod := keyed(strings.Split(text, "\n")...)
		spec, err := parse(pod)
		if err != nil {
			if message := err.Error(); !strings.Contains(message, gang.Prefix) || len(message) > 16<<10 || strings.ContainsFunc(message, unicode.IsControl) {
				t.Fatalf("the error is no short line that names a key: %q", message)
			}
			return
		}
		index, _ := workload.IndexOf(pod)
		_, count := spec.Layout(gang.MaxSize).Span(spec.Role)
		if spec.Size > gang.MaxSize || len(spec.Hosts) > gang.MaxSize || index >= count || spec.Procs < 1 || len(spec.Counted) == 0 ||
			spec.MaxRuntime < 0 || spec.AssembleTimeout <= 0 || spec.Size > 0 && spec.MinSize >= spec.Size {
			t.Fatalf("out of bounds: %+v", spec)
		}
		if now := time.Date(2027, 3, 28, 1, 0, 0, 0, time.UTC); spec.Window != nil {
			if _, until := spec.Window.At(now); !until.IsZero() && !until.After(now) {
				t.Fatalf("%+v changes at %v, which is past", spec.Window, until)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, pod := range map[string]*corev1.Pod{
		"plain":  keyed(),
		"roles":  keyed("roles: ps=2,worker=8190", "role: ps", "ttl: 2d"),
		"window": keyed("start: CRON_TZ=Europe/Berlin 0 22 * * *", "stop: CRON_TZ=Europe/Berlin 0 6 * * *"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := parse(pod); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func parse(pod *corev1.Pod) (*gang.Spec, error) {
	return gang.Parse(pod, gpuDefaults, workload.KindOf(workload.OwnerOf(pod)).IsWatched())
}

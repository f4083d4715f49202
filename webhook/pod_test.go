package webhook_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/webhook"
)

// merged is YAML documents as JSON, each laid over the ones before.
func merged(t testing.TB, layers ...string) []byte {
	t.Helper()
	result := []byte("{}")
	for _, layer := range layers {
		text, err := yaml.YAMLToJSON([]byte(layer))
		if err == nil && layer != "" {
			result, err = jsonpatch.MergePatch(result, text)
		}
		if err != nil {
			t.Fatalf("%s: %v", layer, err)
		}
	}
	return result
}

const basePod = `
apiVersion: v1
kind: Pod
metadata: {name: p-1, labels: {muster.dev/gang: g}, annotations: {muster.dev/size: "4"}}
spec: {restartPolicy: Never, containers: [{name: main}]}`

const unnamed = `metadata: {name: null, generateName: p-}`

func applied(t testing.TB, verdict webhook.Verdict, object []byte) []byte {
	t.Helper()
	if len(verdict.Patch) == 0 {
		return object
	}
	text, err := json.Marshal(verdict.Patch)
	if err != nil {
		t.Fatal(err)
	}
	patch, err := jsonpatch.DecodePatch(text)
	if err == nil {
		object, err = patch.Apply(object)
	}
	if err != nil {
		t.Fatalf("applying %s: %v", text, err)
	}
	return object
}

// mutated is a pod after admission. Every use also shows that a second call changes nothing.
func mutated(t *testing.T, layers ...string) (*corev1.Pod, string) {
	t.Helper()
	return mutatedJSON(t, merged(t, layers...))
}

func mutatedJSON(t *testing.T, raw []byte) (*corev1.Pod, string) {
	t.Helper()
	o := webhook.DefaultOptions()
	verdict, err := o.MutatePod("ns", raw)
	if err != nil || verdict.Refusal != nil {
		t.Fatalf("error %v, refusal %v", err, verdict.Refusal)
	}
	raw = applied(t, verdict, raw)
	if again, err := o.MutatePod("ns", raw); err != nil || again.Refusal != nil || len(again.Patch) > 0 {
		t.Fatalf("the second call gave %+v and error %v", again, err)
	}
	pod := &corev1.Pod{}
	if err := json.Unmarshal(raw, pod); err != nil {
		t.Fatal(err)
	}
	return pod, string(raw)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func names(env []corev1.EnvVar) (list []string) {
	for _, entry := range env {
		list = append(list, entry.Name)
	}
	return list
}

func TestAMemberIsGatedMarkedAndWired(t *testing.T) {
	pod, _ := mutated(t, basePod, `
metadata: {annotations: {muster.dev/framework: jax}}
spec:
  schedulerName: default-scheduler
  schedulingGates: [{name: kueue.x-k8s.io/admission}]
  initContainers: [{name: fetch}]
  containers:
  - {name: main, env: [{name: OUT, value: /$(MUSTER_RANK)}], resources: {requests: {cpu: "1"}}}
  - {name: side}`)
	equal(t, "scheduler", pod.Spec.SchedulerName, "muster")
	equal(t, "gates", pod.Spec.SchedulingGates, []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}, {Name: "muster.dev/gang"}})
	equal(t, "gang", pod.Annotations[gang.AnnotationGang], "g")
	resources, _ := json.Marshal(pod.Spec.Containers[0].Resources)
	equal(t, "resources", string(resources), `{"limits":{"muster.dev/member":"0"},"requests":{"cpu":"1","muster.dev/member":"0"}}`)
	wired := strings.Fields(`MUSTER_GANG MUSTER_RANK MUSTER_SIZE MUSTER_ROLE MUSTER_ROLE_INDEX MUSTER_ATTEMPT MUSTER_PROCS MUSTER_MASTER_ADDR
		MUSTER_MASTER_PORT JAX_COORDINATOR_ADDRESS JAX_NUM_PROCESSES JAX_PROCESS_ID MUSTER_RUN`)
	equal(t, "main", names(pod.Spec.Containers[0].Env), append(slices.Clone(wired), "OUT"))
	equal(t, "side", names(pod.Spec.Containers[1].Env), wired)
	equal(t, "fetch", names(pod.Spec.InitContainers[0].Env), nil)
	equal(t, "names and ports", fmt.Sprint(pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.Containers[0].Ports), "[]")
}

func TestAJobDoesNotCountItsMembers(t *testing.T) {
	const meta = `metadata: {finalizers: [example.com/keep, batch.kubernetes.io/job-tracking], ownerReferences: [{apiVersion: %s, kind: Job, name: j, uid: u, controller: true}]}`
	for apiVersion, want := range map[string]string{
		"batch/v1":                  "[example.com/keep] Never",
		"batch.volcano.sh/v1alpha1": "[example.com/keep batch.kubernetes.io/job-tracking] OnFailure",
	} {
		pod, _ := mutated(t, basePod, fmt.Sprintf(meta, apiVersion), `spec: {restartPolicy: OnFailure}`)
		equal(t, apiVersion, fmt.Sprint(pod.Finalizers, " ", pod.Spec.RestartPolicy), want)
	}
}

func TestTheEndOfALogIsReportedUnlessTheMessageHasAnotherUse(t *testing.T) {
	pod, _ := mutated(t, basePod, `spec: {initContainers: [{name: fetch}], containers: [{name: main}, {name: step, terminationMessagePath: /results}]}`)
	var policies []corev1.TerminationMessagePolicy
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		policies = append(policies, c.TerminationMessagePolicy)
	}
	equal(t, "policies", policies, []corev1.TerminationMessagePolicy{"FallbackToLogsOnError", "FallbackToLogsOnError", ""})
}

func TestOnlyNamedContainersAreWired(t *testing.T) {
	pod, _ := mutated(t, basePod, `
metadata: {annotations: {muster.dev/containers: "fetch, main", muster.dev/host-ports: "2"}}
spec: {initContainers: [{name: fetch}], containers: [{name: side}, {name: main}]}`)
	var got []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		got = append(got, fmt.Sprint(c.Name, " ", len(c.Env) > 0, len(c.Ports), len(c.Resources.Limits)))
	}
	equal(t, "wired, ports, limits", got, []string{"fetch true 0 0", "side false 0 0", "main true 2 1"})
}

func TestUnknownFieldsSurvive(t *testing.T) {
	_, raw := mutated(t, basePod, `
metadata: {new: kept, annotations: {muster.dev/framework: mpi, muster.dev/host-ports: "1"}}
spec:
  new: kept
  schedulingGates: [{name: other, new: kept}]
  volumes: [{name: v, new: kept}]
  containers:
  - name: main
    new: kept
    env: [{name: A, valueFrom: {new: kept}}]
    ports: [{containerPort: 80, new: kept}]
    volumeMounts: [{name: v, mountPath: /v, new: kept}]
    resources: {new: kept}`)
	equal(t, "fields", strings.Count(raw, `"new":"kept"`), 9)
}

func TestAnUnlabelledPodIsLeftAlone(t *testing.T) {
	verdict, err := webhook.DefaultOptions().MutatePod("ns", merged(t, basePod, `{metadata: {labels: null, annotations: {muster.dev/x: a}}, spec: {nodeName: a}}`))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "verdict", verdict, webhook.Verdict{})
}

// TestACopyIsWiredAfresh edits the saved YAML of a bound member, and expects what the same edit gives on the original.
func TestACopyIsWiredAfresh(t *testing.T) {
	const original = `
metadata: {annotations: {muster.dev/framework: mpi, muster.dev/address: dns, muster.dev/host-ports: "3"}}
spec:
  volumes: [{name: v}]
  containers:
  - name: main
    ports: [{containerPort: 80}]
    volumeMounts: [{name: v, mountPath: /v}]
    env: [{name: MINE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['status.muster.dev/rank']"}}}, {name: MASTER_PORT, value: "1"}]
  - name: side`
	_, saved := mutated(t, basePod, original)
	const bound = `metadata: {labels: {status.muster.dev/x: a}, annotations: {status.muster.dev/rank: "1", status.muster.dev/run: old}}`
	for name, edit := range map[string]string{
		"another member": `metadata: {name: p-2}`,
		"another gang":   `metadata: {name: q, labels: {muster.dev/gang: h}}`,
		"other wiring":   `metadata: {annotations: {muster.dev/framework: null, muster.dev/address: null, muster.dev/host-ports: null, muster.dev/containers: main}}`,
	} {
		got, _ := mutated(t, saved, bound, edit)
		want, _ := mutated(t, basePod, original, edit)
		// A container that is no longer wired may have had that policy from its user.
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(corev1.Container{}, "TerminationMessagePolicy")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// TestTheUsersEnvIsNeverChanged gives the user random variables among those that Muster sets, from every kind of source.
func TestTheUsersEnvIsNeverChanged(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	sources := []corev1.EnvVar{
		{Value: "1"}, {Value: "2:4"}, {Value: "$(MUSTER_RANK)"},
		{ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + gang.AnnotationRank + "']"}}},
		{ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "muster-g"}, Key: "env.size"}}},
	}
	keys := []string{"framework: paddle, muster.dev/mode: direct", `min-size: "2"`}
	for _, name := range wire.Frameworks() {
		keys = append(keys, "framework: "+name)
	}
	for _, key := range keys {
		layer := `metadata: {annotations: {muster.dev/` + key + `}}`
		plain, _ := mutated(t, basePod, layer)
		candidates := names(plain.Spec.Containers[0].Env)
		candidates[len(candidates)-1] = "RANK" // In place of MUSTER_RUN, which is refused.
		for range 20 {
			var own []corev1.EnvVar
			for range 1 + random.IntN(6) {
				entry := sources[random.IntN(len(sources))]
				entry.Name = candidates[random.IntN(len(candidates))]
				own = append(own, entry)
			}
			env, _ := json.Marshal(own)
			pod, _ := mutated(t, basePod, layer, `spec: {containers: [{name: main, env: `+string(env)+`}]}`)
			equal(t, key, slices.DeleteFunc(pod.Spec.Containers[0].Env, func(e corev1.EnvVar) bool { return !slices.Contains(names(own), e.Name) }), own)
		}
	}
}

func TestAForgedNameDoesNotSkipTheChecks(t *testing.T) {
	verdict, _ := webhook.DefaultOptions().MutatePod("ns", merged(t, basePod, `metadata: {annotations: {status.muster.dev/gang: other, muster.dev/on-failure: restart}}`))
	if !strings.Contains(fmt.Sprint(verdict.Refusal), "bare pods cannot come back") {
		t.Errorf("got %v", verdict.Refusal)
	}
}

func TestASidecarFromALaterWebhookIsWiredOnTheSecondCall(t *testing.T) {
	first, _ := mutated(t, basePod, unnamed, `{metadata: {annotations: {muster.dev/address: dns}}, spec: {hostNetwork: true}}`)
	later := first.DeepCopy()
	later.Spec.Containers[0].Env = slices.Insert(later.Spec.Containers[0].Env, 0, corev1.EnvVar{Name: "POD_IP", Value: "theirs"})
	later.Spec.Containers = append(later.Spec.Containers, corev1.Container{Name: "istio-proxy"})
	raw, _ := json.Marshal(later)
	second, _ := mutated(t, string(raw))
	equal(t, "main", names(second.Spec.Containers[0].Env), append(names(first.Spec.Containers[0].Env), "POD_IP"))
	equal(t, "sidecar", second.Spec.Containers[1].Env, first.Spec.Containers[0].Env)
	equal(t, "random choices", second.Annotations, first.Annotations)
}

func TestSiblingsGetDifferentHostPorts(t *testing.T) {
	for name, sibling := range map[string]string{
		"by name":       `metadata: {name: "w%d"}`,
		"within a name": `metadata: {name: "w-%d-20300101-v2"}`,
		"by rank":       `metadata: {name: null, annotations: {muster.dev/rank: "%d"}}`,
		"by index":      `metadata: {name: null, annotations: {batch.kubernetes.io/job-completion-index: "%d"}}`,
		"by ordinal":    `metadata: {labels: {apps.kubernetes.io/pod-index: "10%d"}}`,
	} {
		for _, network := range []string{`spec: {hostNetwork: true}`, ""} {
			used := map[int32]bool{}
			for i := range 8 {
				role := fmt.Sprintf(`metadata: {annotations: {muster.dev/size: null, muster.dev/roles: "a=4,b=4", muster.dev/role: %c, muster.dev/host-ports: "3"}}`, 'a'+i/4)
				pod, _ := mutated(t, basePod, network, role, fmt.Sprintf(sibling, i%4))
				var listed []string
				for _, port := range pod.Spec.Containers[0].Ports {
					if port.HostPort != port.ContainerPort || port.HostPort < 20000 || port.HostPort > 29999 {
						t.Errorf("%s: %+v", name, port)
					}
					used[port.HostPort], listed = true, append(listed, fmt.Sprint(port.HostPort))
				}
				equal(t, name, pod.Annotations[gang.AnnotationPorts], strings.Join(listed, ","))
			}
			equal(t, name+": distinct ports", len(used), 24)
		}
	}
}

func TestNamesThatEndAlikeGetDifferentHostPorts(t *testing.T) {
	used := map[int32]bool{}
	for _, name := range []string{"master-0", "worker-0", "worker-1", "chief", "w-0-1", "w-1-0", "w-1-1"} {
		pod, _ := mutated(t, basePod, `spec: {hostNetwork: true}`, "metadata: {name: "+name+"}")
		used[pod.Spec.Containers[0].Ports[0].HostPort] = true
	}
	equal(t, "distinct ports", len(used), 7)
}

func TestABlockAvoidsThePodsOwnPort(t *testing.T) {
	usual, _ := mutated(t, basePod, `spec: {hostNetwork: true}`)
	port := usual.Spec.Containers[0].Ports[0].HostPort
	pod, _ := mutated(t, basePod, fmt.Sprintf(`spec: {hostNetwork: true, containers: [{name: main, ports: [{containerPort: %d}]}]}`, port))
	if ports := pod.Spec.Containers[0].Ports; len(ports) != 2 || ports[0].ContainerPort != port || ports[1].HostPort == port {
		t.Errorf("got %+v", ports)
	}
}

func TestNamesForDNS(t *testing.T) {
	const dns = `metadata: {annotations: {muster.dev/address: dns}}`
	for layer, want := range map[string]string{
		``:                                    "p-1.muster-g ",
		`spec: {hostname: h, subdomain: own}`: "h.own ",
		`metadata: {name: a.b, labels: {muster.dev/gang: My.Gang}}`: "worker-" + gang.Digest("a.b") + "." + gang.ServiceName("My.Gang") + " ",
		`spec: {dnsPolicy: ClusterFirst}`:                           "p-1.muster-g ClusterFirst",
		`spec: {hostNetwork: true, dnsPolicy: ClusterFirst}`:        "p-1.muster-g ClusterFirstWithHostNet",
		`spec: {hostNetwork: true, dnsPolicy: None}`:                "p-1.muster-g None",
	} {
		pod, _ := mutated(t, basePod, dns, layer)
		equal(t, layer, fmt.Sprintf("%s.%s %s", pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.DNSPolicy), want)
		equal(t, layer+": label", pod.Labels[gang.LabelSubdomain], pod.Spec.Subdomain)
	}
	a, _ := mutated(t, basePod, dns, unnamed)
	b, _ := mutated(t, basePod, dns, unnamed)
	if a.Spec.Hostname == b.Spec.Hostname || !strings.HasPrefix(a.Spec.Hostname, "worker-") {
		t.Errorf("two pods without names are %q and %q", a.Spec.Hostname, b.Spec.Hostname)
	}
}

func TestPodVerdicts(t *testing.T) {
	for layer, want := range map[string]string{
		``:                               "",
		`spec: {schedulerName: muster}`:  "",
		`spec: {schedulerName: volcano}`: `refused: schedulerName: "volcano" would not start the gang together`,
		`spec: {nodeName: a}`:            `refused: nodeName: "a" would start this pod without its gang`,
		`spec: {containers: []}`:         "refused: containers: there is none",
		`spec: {containers: [{name: main, env: [{name: MUSTER_RUN, value: x}]}]}`:                                                                     `refused: container "main" sets MUSTER_RUN`,
		`{metadata: {annotations: {muster.dev/framework: mpi}}, spec: {containers: [{name: main, volumeMounts: [{name: v, mountPath: /etc/mpi/}]}]}}`: `refused: container "main" mounts /etc/mpi`,
		`metadata: {annotations: {muster.dev/size: "4000", muster.dev/framework: tensorflow, muster.dev/address: dns}}`:                               "refused: the list of members in TF_CONFIG",
		`metadata: {annotations: {muster.dev/size: "4000", muster.dev/framework: tensorflow}}`:                                                        "",
		`metadata: {annotations: {muster.dev/size: "8192", muster.dev/address: dns, muster.dev/host-ports: "1000"}}`:                                  "",
		`spec: {restartPolicy: Always}`:                                                                  "warning: with restartPolicy: Always",
		`metadata: {annotations: {muster.dev/address: node-ip}}`:                                         "warning: muster.dev/address: node-ip reaches no port",
		`{metadata: {annotations: {muster.dev/address: dns}}, spec: {dnsPolicy: Default}}`:               "warning: dnsPolicy: Default",
		`{metadata: {annotations: {muster.dev/framework: mpi}}, spec: {hostNetwork: true}}`:              "warning: mpirun takes members with one node's address for one host",
		`spec: {hostNetwork: true, containers: [{name: main, env: [{name: MASTER_PORT, value: "99"}]}]}`: "warning: port 99 from env",
		`{metadata: {annotations: {muster.dev/address: dns}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, controller: true}]}, spec: {dnsPolicy: Default}}`: "",
	} {
		verdict, err := webhook.DefaultOptions().MutatePod("ns", merged(t, basePod, layer))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, layer, verdict, want)
	}
}

// expect takes the start of a verdict's one refusal or warning, or nothing for a clean one.
func expect(t *testing.T, what string, verdict webhook.Verdict, want string) {
	t.Helper()
	var got []string
	if verdict.Refusal != nil {
		got = append(got, "refused: "+verdict.Refusal.Error())
	}
	for _, warning := range verdict.Warnings {
		got = append(got, "warning: "+warning)
	}
	if len(got) != min(len(want), 1) || want != "" && !strings.HasPrefix(got[0], want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

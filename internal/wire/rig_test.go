package wire_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

// scene is a gang named "g", whose members go through admission, the bind and a kubelet.
type scene struct {
	// keys is "name: value", separated by semicolons.
	keys        string
	hostNetwork bool
	env         []corev1.EnvVar
	// each changes one member's pod before admission.
	each func(rank int, pod *corev1.Pod)
	// address gives a member's address. The default is 10.0.0.<rank>, or g-<rank>.svc with dns.
	address func(rank int) string
}

func vars(pairs ...string) (env []corev1.EnvVar) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env = append(env, corev1.EnvVar{Name: name, Value: value})
	}
	return env
}

func (s scene) pod() *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{gang.Label: "g"}, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{HostNetwork: s.hostNetwork, Containers: []corev1.Container{{Name: "main", Env: slices.Clone(s.env)}}},
	}
	for key := range strings.SplitSeq(s.keys, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(key), ":")
		pod.Annotations[gang.Prefix+name] = value
	}
	return pod
}

// wired is a scene after its bind.
type wired struct {
	*wire.Gang
	pods []*corev1.Pod
}

func (s scene) wire(t *testing.T) wired {
	t.Helper()
	first, err := wire.Parse(s.pod(), gang.Defaults{})
	if err != nil {
		t.Fatal(err)
	}
	w := wired{Gang: &wire.Gang{Spec: first, Run: "r1", Attempt: 2, Size: first.Size}}
	for rank := range w.Size {
		pod := s.pod()
		pod.Annotations[gang.KeyRole], _ = first.Layout(w.Size).At(rank)
		if s.each != nil {
			s.each(rank, pod)
		}
		peer := wire.PeerOf(pod, admit(t, pod, rank))
		pod.Status.PodIP = fmt.Sprint("10.0.0.", rank)
		switch peer.Address = pod.Status.PodIP; {
		case s.address != nil:
			peer.Address = s.address(rank)
		case first.Address == gang.DNS:
			peer.Address = fmt.Sprintf("g-%d.svc", rank)
		}
		w.pods, w.Peers = append(w.pods, pod), append(w.Peers, &peer)
	}
	return w
}

// admit gives rank 1 the ports from 20100, and so on.
func admit(t *testing.T, pod *corev1.Pod, rank int) *gang.Spec {
	t.Helper()
	spec, err := wire.Parse(pod, gang.Defaults{})
	if err != nil {
		t.Fatal(err)
	}
	var ports []int32
	for i := range spec.HostPorts {
		ports = append(ports, int32(20000+100*(rank%100)+i))
	}
	c := &pod.Spec.Containers[0]
	injection, err := wire.Inject(pod, c, spec, ports)
	if err != nil {
		t.Fatal(err)
	}
	c.Env = slices.Concat(injection.Before, c.Env, injection.After)
	if injection.Volume != nil {
		pod.Spec.Volumes = append(pod.Spec.Volumes, *injection.Volume)
	}
	pod.Annotations[gang.AnnotationGang], pod.Annotations[gang.AnnotationPorts] = spec.Name, wire.FormatPorts(ports)
	return spec
}

var reference = regexp.MustCompile(`\$\(\w+\)`)

// start is what a rank's container finds: its variables, and its files by path.
// It fails the test for a value that is missing, empty or left unexpanded.
func (w wired) start(t *testing.T, rank int) map[string]string {
	t.Helper()
	shared, complete, err := w.Values()
	if !complete || err != nil {
		t.Fatalf("the values are complete: %t, error %v", complete, err)
	}
	pod, found := w.pods[rank], map[string]string{}
	fields := map[string]string{"status.podIP": pod.Status.PodIP, "metadata.name": "pod-" + strconv.Itoa(rank)}
	for key, value := range w.Annotations(rank) {
		fields["metadata.annotations['"+key+"']"] = value
	}
	for _, entry := range pod.Spec.Containers[0].Env {
		value := reference.ReplaceAllStringFunc(entry.Value, func(ref string) string {
			if earlier, ok := found[ref[2:len(ref)-1]]; ok {
				return earlier
			}
			return ref
		})
		if from := entry.ValueFrom; from != nil && from.FieldRef != nil {
			value = fields[from.FieldRef.FieldPath]
		} else if from != nil && from.ConfigMapKeyRef.Name == "muster-g" && from.ConfigMapKeyRef.Optional == nil {
			value = shared[from.ConfigMapKeyRef.Key]
		}
		if _, twice := found[entry.Name]; twice || value == "" || reference.MatchString(value) {
			t.Errorf("rank %d: %s is %q; set twice: %t", rank, entry.Name, value, twice)
		}
		found[entry.Name] = value
	}
	for _, volume := range pod.Spec.Volumes {
		for _, item := range volume.ConfigMap.Items {
			if found[wire.MountPath+"/"+item.Path] = shared[item.Key]; shared[item.Key] == "" {
				t.Errorf("rank %d: the file %s is missing", rank, item.Path)
			}
		}
	}
	return found
}

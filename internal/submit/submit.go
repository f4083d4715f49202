// Package submit makes the Job of muster run. It has no client, clock or logger.
package submit

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/gang"
)

// Request is what the flags say. Those that are lists have items of the form that their error messages give.
type Request struct {
	Name, Image               string
	Command                   []string
	Nodes, GPUs, Array        int
	GPUResource               string
	CPU, Memory               string
	MaxRuntime, PriorityClass string
	Env, Volumes, Keys        []string
	Labels, NodeSelector      map[string]string
}

// Job names the flag of every mistake. It leaves the values of Muster's keys to the webhook's checks.
func (r *Request) Job() (*batchv1.Job, error) {
	b := &builder{Request: r}
	if len(validation.IsDNS1123Label(r.Name)) > 0 {
		b.fail("%s is not a name of up to 63 lower-case letters, digits and '-'", gang.Quote(r.Name))
	}
	b.within("--nodes", r.Nodes, 1, gang.MaxSize)
	b.within("--gpus", r.GPUs, 0, gang.MaxProcs)
	b.within("--array", r.Array, 1, gang.MaxSweep/max(r.Nodes, 1))
	b.template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{gang.Label: gang.Auto}},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, PriorityClassName: r.PriorityClass, NodeSelector: r.NodeSelector,
			Containers: []corev1.Container{{Name: "main", Image: r.Image, Command: r.Command}},
		},
	}
	for key, value := range r.Labels {
		b.template.Labels[key] = value
	}
	b.resources()
	b.keys()
	b.environment()
	b.volumes()
	pods := new(int32(r.Nodes * r.Array))
	return &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Name: r.Name, Labels: r.Labels},
		Spec:       batchv1.JobSpec{CompletionMode: new(batchv1.IndexedCompletion), Completions: pods, Parallelism: pods, Template: b.template},
	}, errors.Join(b.problems...)
}

type builder struct {
	*Request
	template corev1.PodTemplateSpec
	problems []error
}

func (b *builder) fail(format string, args ...any) {
	b.problems = append(b.problems, fmt.Errorf(format, args...))
}

func (b *builder) container() *corev1.Container { return &b.template.Spec.Containers[0] }

func (b *builder) within(flag string, value, least, most int) {
	if value < least || value > most {
		b.fail("%s is %d: expected %d to %d", flag, value, least, most)
	}
}

func (b *builder) resources() {
	resources := &b.container().Resources
	if b.GPUs > 0 {
		resources.Limits = corev1.ResourceList{corev1.ResourceName(b.GPUResource): *resource.NewQuantity(int64(b.GPUs), resource.DecimalSI)}
	}
	request := func(name corev1.ResourceName, text string) {
		if q, err := resource.ParseQuantity(text); err == nil && q.Sign() > 0 {
			if resources.Requests == nil {
				resources.Requests = corev1.ResourceList{}
			}
			resources.Requests[name] = q
		} else if text != "" {
			b.fail("--%s: %s is not an amount such as 8 or 64Gi", name, gang.Quote(text))
		}
	}
	request(corev1.ResourceCPU, b.CPU)
	request(corev1.ResourceMemory, b.Memory)
}

func (b *builder) keys() {
	set := func(key, value string) { metav1.SetMetaDataAnnotation(&b.template.ObjectMeta, key, value) }
	if b.MaxRuntime != "" {
		set(gang.KeyMaxRuntime, b.MaxRuntime)
	}
	if b.Array > 1 {
		set(gang.KeySize, fmt.Sprint(b.Nodes))
	}
	for _, item := range b.Keys {
		switch key, value, ok := strings.Cut(strings.TrimPrefix(item, gang.Prefix), "="); {
		case !ok:
			b.fail("--set: %s is not KEY=VALUE, such as framework=jax", gang.Quote(item))
		case gang.Prefix+key == gang.Label:
			b.template.Labels[gang.Label] = value
		default:
			set(gang.Prefix+key, value)
		}
	}
}

func (b *builder) environment() {
	for _, item := range b.Env {
		name, value, ok := strings.Cut(item, "=")
		if !ok || name == "" {
			b.fail("--env: %s is not NAME=VALUE", gang.Quote(item))
		}
		b.container().Env = append(b.container().Env, corev1.EnvVar{Name: name, Value: value})
	}
}

// volumes also gives the pod a /dev/shm in memory, with no limit of its own. The default of 64 MiB is too little for NCCL and for data loaders.
func (b *builder) volumes() {
	c, names := b.container(), map[string]string{}
	mount := func(name, at string, readOnly bool, source corev1.VolumeSource) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name }) {
			b.template.Spec.Volumes = append(b.template.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: at, ReadOnly: readOnly})
	}
	for _, item := range b.Volumes {
		spec, readOnly := strings.CutSuffix(item, ":ro")
		from, at, _ := strings.Cut(strings.TrimSuffix(spec, ":rw"), ":")
		source, ok := volumeSource(from)
		if !ok || !path.IsAbs(at) || strings.Contains(at, ":") {
			b.fail("--volume: %s is not CLAIM:/PATH, configmap/NAME:/PATH or secret/NAME:/PATH, with or without :ro", gang.Quote(item))
		}
		if names[from] == "" {
			names[from] = fmt.Sprint("volume-", len(names))
		}
		mount(names[from], at, readOnly, source)
	}
	if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == "/dev/shm" }) {
		mount("shm", "/dev/shm", false, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}})
	}
}

func volumeSource(from string) (source corev1.VolumeSource, ok bool) {
	kind, name := path.Split(from)
	switch strings.ToLower(kind) {
	case "", "pvc/":
		source.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
	case "configmap/":
		source.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	case "secret/":
		source.Secret = &corev1.SecretVolumeSource{SecretName: name}
	default:
		return source, false
	}
	return source, len(validation.IsDNS1123Subdomain(name)) == 0
}

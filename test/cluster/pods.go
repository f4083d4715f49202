package cluster

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
)

const (
	// MainContainer names the container that a PodBuilder starts with.
	MainContainer = "main"
	// AppLabel holds a PodBuilder's name on all its pods.
	AppLabel = "app"
)

// PodBuilder describes pods, and builds them bare or as a workload's. Each method returns a changed copy.
type PodBuilder struct{ pod *corev1.Pod }

// NewPod describes a pod that is in no gang and requests nothing. Its container
// has no command, so on a simulated node it runs until it is stopped.
func NewPod(namespace, name string) PodBuilder {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{AppLabel: name}},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever},
	}
	return PodBuilder{pod}.Container(MainContainer)
}

// Edit makes any other change.
func (b PodBuilder) Edit(edit func(*corev1.Pod)) PodBuilder {
	pod := b.pod.DeepCopy()
	edit(pod)
	return PodBuilder{pod}
}

// Name sets the name of the pod or workload.
func (b PodBuilder) Name(name string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Name, p.Labels[AppLabel] = name, name })
}

// Gang opts in, with a gang's name or gang.Auto.
func (b PodBuilder) Gang(name string) PodBuilder { return b.Label(gang.Label, name) }

// Set sets one of Muster's keys, given without the prefix.
func (b PodBuilder) Set(key, value string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, gang.Prefix+key, value) })
}

// Label sets a label.
func (b PodBuilder) Label(key, value string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Labels[key] = value })
}

// Request sets the main container's request and limit.
func (b PodBuilder) Request(name corev1.ResourceName, quantity string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) {
		resources := &p.Spec.Containers[0].Resources
		if resources.Limits == nil {
			resources.Limits = corev1.ResourceList{}
		}
		resources.Limits[name] = resource.MustParse(quantity)
		resources.Requests = resources.Limits.DeepCopy()
	})
}

// GPUs requests GPUs.
func (b PodBuilder) GPUs(n int) PodBuilder { return b.Request(GPU, fmt.Sprint(n)) }

// Command sets the main container's command.
func (b PodBuilder) Command(command ...string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Spec.Containers[0].Command = command })
}

// Shell makes the main container run a script. Kubernetes expands $(NAME) in it, and sh $NAME.
func (b PodBuilder) Shell(script string) PodBuilder { return b.Command("sh", "-c", script) }

// IgnoreSIGTERM makes a pod take all of a grace period to stop, once it has logged "deaf".
func (b PodBuilder) IgnoreSIGTERM(grace time.Duration) PodBuilder {
	return b.Shell("trap '' TERM; echo deaf; exec sleep 3600").Edit(func(p *corev1.Pod) {
		p.Spec.TerminationGracePeriodSeconds = new(int64(grace.Seconds()))
	})
}

// Image sets the main container's image.
func (b PodBuilder) Image(image string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Spec.Containers[0].Image = image })
}

// Env adds a variable to the main container.
func (b PodBuilder) Env(name, value string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) {
		p.Spec.Containers[0].Env = append(p.Spec.Containers[0].Env, corev1.EnvVar{Name: name, Value: value})
	})
}

// Container adds an ordinary container.
func (b PodBuilder) Container(name string, command ...string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Spec.Containers = append(p.Spec.Containers, container(name, command)) })
}

// Init adds an init container.
func (b PodBuilder) Init(name string, command ...string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Spec.InitContainers = append(p.Spec.InitContainers, container(name, command)) })
}

// Sidecar adds an init container that keeps running.
func (b PodBuilder) Sidecar(name string, command ...string) PodBuilder {
	return b.Init(name, command...).Edit(func(p *corev1.Pod) {
		p.Spec.InitContainers[len(p.Spec.InitContainers)-1].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	})
}

func container(name string, command []string) corev1.Container {
	return corev1.Container{Name: name, Image: "simulated", Command: command}
}

// HostNetwork puts the pod on its node's network.
func (b PodBuilder) HostNetwork() PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Spec.HostNetwork = true })
}

// Select adds to the node selector.
func (b PodBuilder) Select(key, value string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) {
		if p.Spec.NodeSelector == nil {
			p.Spec.NodeSelector = map[string]string{}
		}
		p.Spec.NodeSelector[key] = value
	})
}

// Tolerate tolerates the taints with a key.
func (b PodBuilder) Tolerate(key string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) {
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	})
}

// On puts the pod on a node, past the scheduler.
func (b PodBuilder) On(node string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Spec.NodeName = node })
}

// Priority names a PriorityClass.
func (b PodBuilder) Priority(class string) PodBuilder {
	return b.Edit(func(p *corev1.Pod) { p.Spec.PriorityClassName = class })
}

// Pod builds one bare pod.
func (b PodBuilder) Pod() *corev1.Pod { return b.pod.DeepCopy() }

// Pods builds n bare pods, named <name>-0 and up. If they are in the gang
// gang.Auto, it becomes <name>, and its size n unless one is set.
func (b PodBuilder) Pods(n int) []*corev1.Pod {
	if b.pod.Labels[gang.Label] == gang.Auto {
		b = b.Gang(b.pod.Name)
		if b.pod.Annotations[gang.Prefix+"size"] == "" && b.pod.Annotations[gang.Prefix+"roles"] == "" {
			b = b.Set("size", fmt.Sprint(n))
		}
	}
	pods := make([]*corev1.Pod, n)
	for i := range pods {
		pods[i] = b.Pod()
		pods[i].Name += fmt.Sprint("-", i)
	}
	return pods
}

// Job builds an Indexed Job of n pods.
func (b PodBuilder) Job(n int, edits ...func(*batchv1.Job)) *batchv1.Job {
	return edited(edits, &batchv1.Job{ObjectMeta: b.meta(), Spec: batchv1.JobSpec{
		CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(n)), Parallelism: new(int32(n)),
		Template: b.template(b.pod.Spec.RestartPolicy),
	}})
}

// StatefulSet builds a StatefulSet whose n pods are made in parallel.
func (b PodBuilder) StatefulSet(n int, edits ...func(*appsv1.StatefulSet)) *appsv1.StatefulSet {
	return edited(edits, &appsv1.StatefulSet{ObjectMeta: b.meta(), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(n)), PodManagementPolicy: appsv1.ParallelPodManagement,
		Selector: b.selector(), Template: b.template(corev1.RestartPolicyAlways),
	}})
}

// Deployment builds a Deployment of n pods with the Recreate strategy.
func (b PodBuilder) Deployment(n int, edits ...func(*appsv1.Deployment)) *appsv1.Deployment {
	return edited(edits, &appsv1.Deployment{ObjectMeta: b.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(n)), Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Selector: b.selector(), Template: b.template(corev1.RestartPolicyAlways),
	}})
}

func (b PodBuilder) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: b.pod.Namespace, Name: b.pod.Name}
}

func (b PodBuilder) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{AppLabel: b.pod.Name}}
}

func (b PodBuilder) template(restart corev1.RestartPolicy) corev1.PodTemplateSpec {
	pod := b.Pod()
	pod.Namespace, pod.Name, pod.Spec.RestartPolicy = "", "", restart
	return corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}

func edited[T any](edits []func(T), object T) T {
	for _, edit := range edits {
		edit(object)
	}
	return object
}

package workload

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// Workload is an object as admission sees it: a template, and the pods that will be made
// from it. It does not rely on the API server's defaults, as a file has none.
type Workload struct {
	Kind     string
	Meta     *metav1.ObjectMeta
	Template *corev1.PodTemplateSpec
	// Pods is the value of the field that CountField names.
	Pods       int
	CountField string
	// Indexed reports that the controller numbers its pods.
	Indexed bool
	// Total is how many pods it numbers in all, which in a sweep need not exist at once.
	Total int
	// Membership is that of the first pod, or nil.
	Membership *gang.Membership
	// Parts are set for an operator's object, one for each pod template. Its own template is then empty, and each part has the Size of its gang.
	Parts []*Workload
	Size  int
	// Nested is set for an object that only holds the template of another workload, whose metadata this is.
	Nested *metav1.ObjectMeta

	// nestedPath leads to the spec of that other workload.
	nestedPath string
	// templatePath is set for a part.
	templatePath string
	// first is the number of its first pod.
	first int
	// owner is the pods' controller. Where its real name has a time or a hash, suffix has zeros.
	owner  schema.GroupVersionKind
	suffix string
	// number is set if Indexed, and gives a pod its name and index.
	number func(pod *corev1.Pod, owner string, n int)
	check  func(f *Findings, spec *gang.Spec)
}

// New is an empty object of a kind that Of reads, or nil.
func New(gvk schema.GroupVersionKind) runtime.Object {
	if k := find(gvk); k.read != nil {
		return k.Empty()
	}
	return nil
}

// Of is nil for an object of any other kind.
func Of(object runtime.Object) *Workload {
	for _, k := range kinds {
		if k.read != nil && k.is(object) {
			w := k.read(object.(Object))
			w.Kind, w.owner = k.Kind, cmp.Or(w.owner, k.GroupVersionKind)
			return w
		}
	}
	return nil
}

func (k *Kind) is(object runtime.Object) bool {
	if k.Operator != nil {
		return object.GetObjectKind().GroupVersionKind() == k.GroupVersionKind
	}
	return reflect.TypeOf(object) == reflect.TypeOf(k.Empty())
}

// IsOperators reports whether an operator made the workload for some pods of one of its own gangs.
func (w *Workload) IsOperators() bool {
	k, _ := operatorOf(w.Pod(0))
	return k != nil && metav1.GetControllerOfNoCopy(w.Meta) != nil
}

// countOf applies the API's default to a number of pods.
func countOf(pods *int32) int { return int(ptr.Deref(pods, 1)) }

// OptedIn reports whether the pods will be members of a gang.
func (w *Workload) OptedIn() bool { return metav1.HasLabel(w.Template.ObjectMeta, gang.Label) }

// Members are the pod templates that have opted in.
func (w *Workload) Members() (templates []*corev1.PodTemplateSpec) {
	for _, part := range append([]*Workload{w}, w.Parts...) {
		if part.OptedIn() {
			templates = append(templates, part.Template)
		}
	}
	return templates
}

func (w *Workload) auto() bool { return strings.EqualFold(w.Template.Labels[gang.Label], gang.Auto) }

// TemplatePath is where the pod template is in the object.
func (w *Workload) TemplatePath() string { return cmp.Or(w.templatePath, w.specPath()+".template") }

func (w *Workload) specPath() string { return cmp.Or(w.nestedPath, "spec") }

// Pod is the pod that the controller will send to admission, counting from 0.
func (w *Workload) Pod(n int) *corev1.Pod {
	template := w.Template.DeepCopy()
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Meta.Namespace, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	owner := cmp.Or(w.Meta.Name, w.Meta.GenerateName+"00000") + w.suffix
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: w.owner.GroupVersion().String(), Kind: w.owner.Kind, Name: owner, Controller: new(true)}}
	if w.Indexed {
		w.number(pod, owner, n)
	} else {
		pod.GenerateName = owner + "-"
	}
	return pod
}

// Check notes the controller's settings that get in a gang's way, such as those under which it waits for
// one pod before it makes the next. The spec is that of the first pod, or nil if that would be refused.
func (w *Workload) Check(f *Findings, spec *gang.Spec) { w.check(f, spec) }

// Severity is how grave a finding is.
type Severity int

// The severities. WrongCount is a fault that depends on the number of pods, so scaling alone can bring it in.
const (
	Warning Severity = iota
	WrongCount
	Wrong
)

// Finding is one thing that admission has to say about a workload.
type Finding struct {
	Severity Severity
	Text     string
}

// Findings are in the order in which they were made.
type Findings []Finding

// Note adds a finding.
func (f *Findings) Note(severity Severity, format string, args ...any) {
	*f = append(*f, Finding{severity, fmt.Sprintf(format, args...)})
}

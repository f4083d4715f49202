package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/internal/gang"
)

// Operator is the adapter of a custom resource whose controller restarts, ends and cleans up
// its own pods. Each adapter declares the few fields that it reads, so that none needs the operator's Go module.
type Operator struct {
	// Led reports that the other pods of a gang belong to its first, and go when that does.
	Led bool
	// Tolerant reports that a gang is of use while it lacks members.
	Tolerant bool

	// claims names the object that a pod belongs to, going by the pod alone. It is empty for the pod of another kind.
	claims func(*corev1.Pod) string
	read   func(Object) (*blueprint, error)
	// locate says which pod of a blueprint this is.
	locate func(*corev1.Pod, *blueprint) position
}

func registerOperator(gvk schema.GroupVersionKind, resource string, k Kind) {
	k.GroupVersionKind, k.Resource = gvk, resource
	k.Empty = func() Object {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(gvk)
		return object
	}
	k.read = k.readOperated
	if k.Operator.locate != nil {
		k.observe, k.narrow = k.observeOperated, narrowOperated
	}
	register(&k)
}

// decoded makes Operator.read of a function that takes the adapter's own type.
func decoded[T any](read func(*T) *blueprint) func(Object) (*blueprint, error) {
	return func(object Object) (*blueprint, error) {
		typed := new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(runtime.Unstructured).UnstructuredContent(), typed); err != nil {
			return &blueprint{}, fmt.Errorf("a field has the wrong type: %w", err)
		}
		return read(typed), nil
	}
}

// followsOperator reports whether a pod leaves its gang's name, size and roles to an operator, if it has one.
func followsOperator(pod *metav1.ObjectMeta) bool {
	return strings.EqualFold(pod.Labels[gang.Label], gang.Auto) && !gang.Declared(pod, gang.KeySize) && !gang.Declared(pod, gang.KeyRoles)
}

func (k *Kind) refTo(object Object) gang.OwnerRef {
	return gang.OwnerRef{APIVersion: k.GroupVersion().String(), Kind: k.Kind, Name: object.GetName(), UID: object.GetUID(), Operated: k.Operator != nil}
}

// membershipIn finds a pod in the object that claims it.
func (k *Kind) membershipIn(object Object, pod *corev1.Pod) (*gang.Membership, error) {
	ref := k.refTo(object)
	b, err := k.Operator.read(object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref.Title(), err)
	}
	at := k.Operator.locate(pod, b)
	t := b.find(at.template)
	if !t.isMember() {
		return nil, fmt.Errorf("%s: %s has no pod template %s with this label", gang.Label, ref.Title(), gang.Quote(at.template))
	}
	return b.membership(ref, t, at), nil
}

// readOperated gives a Workload with one part for each pod template.
func (k *Kind) readOperated(object Object) *Workload {
	meta := &metav1.ObjectMeta{
		Name: object.GetName(), GenerateName: object.GetGenerateName(), UID: object.GetUID(), DeletionTimestamp: object.GetDeletionTimestamp(),
		Labels: object.GetLabels(), Annotations: object.GetAnnotations(),
	}
	b, err := k.Operator.read(object)
	w := &Workload{Meta: meta, Template: &corev1.PodTemplateSpec{}, Parts: []*Workload{}}
	w.check = func(f *Findings, _ *gang.Spec) {
		if err != nil {
			f.Note(Wrong, "%s", err)
		}
		*f = append(*f, b.problems()...)
	}
	ref := k.refTo(object)
	ref.Name = cmp.Or(meta.Name, meta.GenerateName+"00000")
	for _, t := range b.templates {
		part := &Workload{
			Kind: k.Kind, Meta: meta, Template: t.PodTemplateSpec, Pods: t.pods, CountField: "replicas",
			templatePath: t.path, owner: k.GroupVersionKind, check: func(*Findings, *gang.Spec) {},
		}
		if t.isMember() {
			at := position{}
			if b.groups != nil {
				at.group = "0"
			}
			part.Membership = b.membership(ref, t, at)
			part.Size, _ = b.layout(t.stage).Span("")
		}
		if w.Parts = append(w.Parts, part); part.OptedIn() {
			w.Pods += t.pods
		}
	}
	return w
}

func (k *Kind) observeOperated(object Object, o *Owner) {
	b, err := k.Operator.read(object)
	o.Revision, o.Rolls, o.Outcome, o.Why, o.Step = b.revision, true, b.outcome, gang.PlainText(b.why, jobMessageLimit), b.step
	o.observeSuspension(k, object, b.suspended)
	problems := b.problems()
	if i := slices.IndexFunc(problems, func(f Finding) bool { return f.Severity != Warning }); i >= 0 {
		o.Problem = problems[i].Text
	} else if err != nil {
		o.Problem = err.Error()
	}
	// Most of a cluster's objects have no members, and only the late templates are ever looked at again.
	o.blueprint = &blueprint{groups: b.groups}
	for _, t := range slices.DeleteFunc(b.templates, func(t *template) bool { return !t.isMember() }) {
		if !t.late {
			t.PodTemplateSpec = nil
		}
		o.blueprint.templates = append(o.blueprint.templates, t)
	}
}

// narrowOperated leaves what the object says of one stage or group.
func narrowOperated(o *Owner) {
	stage, done := o.Part, o.Part != ""
	if groups := o.blueprint.groups; groups != nil {
		group, _ := gang.ParseIndex(o.Part)
		stage, o.Unwanted = "", group >= *groups
	}
	spare := 0
	for _, t := range o.blueprint.templates {
		if t.stage != stage {
			continue
		}
		o.Size, spare, done, o.Unwanted = o.Size+t.pods, spare+t.spare, done && t.done, o.Unwanted || t.held
		if t.late {
			o.Late = append(o.Late, Late{t.role, t.PodTemplateSpec})
		}
	}
	if spare > 0 {
		o.MinSize = o.Size - spare
	}
	if done && o.Size > 0 {
		o.Outcome = gang.Succeeded
	}
}

// controlledBy is the name of a pod's controller if that is of the given kind, and otherwise empty.
func controlledBy(object metav1.Object, gvk schema.GroupVersionKind) string {
	if ref := controllerOf(object); schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind) == gvk {
		return ref.Name
	}
	return ""
}

// labelIndex is gang.NoIndex for a label that is missing or no number.
func labelIndex(pod *corev1.Pod, key string) int {
	if index, ok := gang.ParseIndex(pod.Labels[key]); ok {
		return index
	}
	return gang.NoIndex
}

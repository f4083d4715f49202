package workload

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/internal/gang"
)

// Reader gets an object from the namespace of a pod. One that does not exist is empty.
type Reader func(k *Kind, name string) (Object, error)

// MembershipOf asks a pod's workload what the pod cannot tell. Most pods have no
// membership, and only those of operators or with the key size cause a read.
func MembershipOf(pod *corev1.Pod, read Reader) (*gang.Membership, error) {
	if k, name := operatorOf(pod); k != nil {
		return operatorsMembership(pod, k, name, read)
	}
	ref := controllerOf(pod)
	k, size := KindOf(ref), groupSize(&pod.ObjectMeta)
	if k.index == nil || size == 0 {
		return nil, nil
	}
	index, _, numbered := k.index(pod)
	if !numbered {
		return nil, nil
	}
	object, err := read(k, ref.Name)
	if err != nil || object.GetUID() != ref.UID {
		return nil, err
	}
	w := k.read(object)
	return w.groupOf(index-w.first, size), nil
}

// operatorOf is nil unless a pod leaves its gang to an operator.
func operatorOf(pod *corev1.Pod) (k *Kind, name string) {
	if !followsOperator(&pod.ObjectMeta) {
		return nil, ""
	}
	for _, k := range kinds {
		if k.Operator != nil && k.Operator.claims != nil {
			if name := k.Operator.claims(pod); name != "" {
				return k, name
			}
		}
	}
	return nil, ""
}

// operatorsMembership goes up to the topmost object that has an adapter for the pod, as from a RayCluster to its RayJob.
func operatorsMembership(pod *corev1.Pod, k *Kind, name string, read Reader) (*gang.Membership, error) {
	object, err := read(k, name)
	if err != nil {
		return nil, err
	}
	if object.GetUID() == "" {
		return nil, fmt.Errorf("%s: the pod belongs to %s %s, which does not exist", gang.Label, k.Kind, gang.Quote(name))
	}
	parent := controllerOf(object)
	if above := find(schema.FromAPIVersionAndKind(parent.APIVersion, parent.Kind)); above != k && above.Group == k.Group && above.IsWatched() {
		return operatorsMembership(pod, above, parent.Name, read)
	}
	return k.membershipIn(object, pod)
}

// groupSize is the size of each gang if a pod's keys allow its workload to make several, and otherwise 0.
func groupSize(pod *metav1.ObjectMeta) int {
	if gang.Declared(pod, gang.KeyRoles) || gang.Declared(pod, gang.KeyRank) || gang.Declared(pod, gang.KeyMinSize) {
		return 0
	}
	return gang.DeclaredSize(pod)
}

// groupOf is the membership of the nth pod, or nil if the workload is one gang.
func (w *Workload) groupOf(n, size int) *gang.Membership {
	if size == 0 || w.Total <= size || n < 0 {
		return nil
	}
	return &gang.Membership{Part: strconv.Itoa(n / size), Index: n % size}
}

// groups says how the pods of a numbered workload fall into gangs.
type groups struct {
	// size is 0 for a workload that cannot make more than one.
	size, total int
}

// narrow leaves what a workload says of one group, and gives the number of that group's first pod.
func (g groups) narrow(o *Owner) (first int, isGroup bool) {
	group, isGroup := gang.ParseIndex(o.Part)
	if isGroup {
		o.Size = g.size
	}
	// Scaling can turn the only gang into group 0, whose new pods then come under another name.
	o.Unwanted = isGroup != (g.size > 0 && g.total > g.size) || isGroup && group*g.size >= g.total
	return group * g.size, isGroup
}

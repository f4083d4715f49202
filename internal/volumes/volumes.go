// Package volumes says where a gang's PersistentVolumeClaims let its members run, and when
// they keep it from running at all. It follows kube-scheduler's VolumeBinding plugin, and has no client.
package volumes

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// Patience is how long a gang holds room while its volumes are provisioned.
// Muster's profile tells kube-scheduler, which holds that room too, to wait no longer.
const Patience = 30 * time.Second

// Storage is a cluster's storage objects. Each getter gives nil for one that does not exist.
type Storage interface {
	Claim(namespace, name string) *Claim
	Volume(name string) *Volume
	Class(name string) *Class
	// Available lists the volumes for which AvailableIn gives a class, always in the same order.
	Available(class string) []*Volume
}

// Needs is what follows from the claims of a gang's waiting members. The zero value asks for nothing.
type Needs struct {
	// Reason and Message say why the gang cannot be planned now, or are empty.
	Reason  gang.Reason
	Message string

	byClaim map[string]need
}

// need is what follows from one claim.
type need struct {
	// nodes is nil if any will do.
	nodes   *corev1.NodeSelector
	unbound bool
	// onlyUser is set for a claim that no second pod can mount.
	onlyUser *member.Member
	reason   gang.Reason
	problem  string
}

// Of gives the nodes that each claim of a member allows, and reports whether one has yet to be bound.
func (n Needs) Of(m *member.Member) (nodes []*corev1.NodeSelector, unbound bool) {
	for _, name := range m.Claims {
		claim := n.byClaim[name]
		if unbound = unbound || claim.unbound; claim.nodes != nil {
			nodes = append(nodes, claim.nodes)
		}
	}
	return nodes, unbound
}

// NeedsOf looks at the members that wait. A claim that needs somebody's help is named before one that is on its way.
func NeedsOf(storage Storage, members []*member.Member) Needs {
	r := resolver{Storage: storage, offers: map[string]*offer{}}
	needs := Needs{byClaim: map[string]need{}}
	for _, m := range members {
		for _, name := range m.Claims {
			n, known := needs.byClaim[name]
			switch {
			case !m.Waits():
				continue
			case !known:
				claim := storage.Claim(m.Gang.Namespace, name)
				if n = r.needOf(m, claim); claim != nil && claim.onePod {
					n.onlyUser = m
				}
			case n.onlyUser != nil && n.onlyUser != m:
				n = blocked(gang.ReasonVolumeUnbound, "is ReadWriteOncePod, and several members mount it")
			}
			needs.byClaim[name] = n
			if n.reason != "" && (needs.Reason == "" || needs.Reason == gang.ReasonVolumeProvisioning && n.reason != needs.Reason) {
				needs.Reason, needs.Message = n.reason, gang.PlainText("the PersistentVolumeClaim "+name+" "+n.problem, messageLimit)
			}
		}
	}
	return needs
}

const messageLimit = 600

// resolver looks for the volumes that match once for all claims that are alike, as a gang's mostly are.
type resolver struct {
	Storage
	offers map[string]*offer
}

// offer is what a class has for claims of one kind.
type offer struct {
	nodes *corev1.NodeSelector
	// volumes counts those that match and exist already, and claims those that have asked for one.
	volumes, claims int
}

func blocked(reason gang.Reason, format string, args ...any) need {
	return need{unbound: true, reason: reason, problem: fmt.Sprintf(format, args...)}
}

func (r *resolver) needOf(m *member.Member, claim *Claim) need {
	switch {
	case claim == nil:
		return blocked(gang.ReasonVolumeMissing, "does not exist")
	case claim.owner.Kind == "Pod" && claim.owner.Name == m.Name && claim.owner.UID != m.UID:
		return blocked(gang.ReasonVolumeMissing, "is still that of an earlier pod")
	case claim.DeletionTimestamp != nil:
		return blocked(gang.ReasonVolumeMissing, "is being deleted")
	case claim.unbound != nil:
		return r.needOfUnbound(claim.unbound)
	}
	if pv := r.Volume(claim.volume); pv != nil {
		return need{nodes: pv.nodes}
	}
	return blocked(gang.ReasonVolumeMissing, "is bound to the PersistentVolume %s, which does not exist", claim.volume)
}

func (r *resolver) needOfUnbound(claim *corev1.PersistentVolumeClaim) need {
	className := volume.GetPersistentVolumeClaimClass(claim)
	class := r.Class(className)
	switch node := claim.Annotations[volume.AnnSelectedNode]; {
	case claim.Spec.VolumeName != "":
		return blocked(gang.ReasonVolumeUnbound, "is not bound to its PersistentVolume %s", claim.Spec.VolumeName)
	case className == "":
		return blocked(gang.ReasonVolumeUnbound, "is not bound, and has no StorageClass")
	case class == nil:
		return blocked(gang.ReasonVolumeUnbound, "cannot be bound: its StorageClass %s does not exist", className)
	case !class.waitsForPod && !class.provisions:
		return blocked(gang.ReasonVolumeUnbound, "is not bound, and its StorageClass %s makes no volumes", className)
	case !class.waitsForPod:
		return blocked(gang.ReasonVolumeProvisioning, "waits for its StorageClass %s to make a volume", className)
	case node != "":
		n := blocked(gang.ReasonVolumeProvisioning, "waits for its StorageClass %s to make a volume on node %s", className, node)
		n.nodes = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}
		return n
	}
	o := r.offerFor(claim, class)
	if o.claims++; !class.provisions && o.claims > o.volumes {
		return blocked(gang.ReasonVolumeUnbound, "cannot be bound: its StorageClass %s has %s to match", className, gang.Plural(o.volumes, "free PersistentVolume"))
	}
	return need{nodes: o.nodes, unbound: true}
}

func (r *resolver) offerFor(claim *corev1.PersistentVolumeClaim, class *Class) *offer {
	kind := class.Name + claim.Spec.String()
	if r.offers[kind] != nil {
		return r.offers[kind]
	}
	var places []*corev1.NodeSelector
	for _, pv := range r.Available(class.Name) {
		if !volume.CheckAccessModes(claim, pv.available) {
			continue
		}
		// An error is a selector that cannot be read, which matches nothing.
		if match, _ := volume.FindMatchingVolume(claim, []*corev1.PersistentVolume{pv.available}, nil, nil, false, true); match != nil {
			places = append(places, pv.nodes)
		}
	}
	o := &offer{volumes: len(places)}
	if class.provisions {
		places = append(places, class.nodes)
	}
	o.nodes, r.offers[kind] = anyOf(places), o
	return o
}

// anyOf selects the nodes that some of the selectors do. Local volumes each name
// a host, and those become one list, which the planner looks up without a scan.
func anyOf(selectors []*corev1.NodeSelector) *corev1.NodeSelector {
	if slices.Contains(selectors, nil) {
		return nil
	}
	union, lists := &corev1.NodeSelector{}, map[string]*corev1.NodeSelectorRequirement{}
	for _, selector := range selectors {
		for _, term := range selector.NodeSelectorTerms {
			e := term.MatchExpressions
			switch isList := len(e) == 1 && len(term.MatchFields) == 0 && e[0].Operator == corev1.NodeSelectorOpIn; {
			case isList && lists[e[0].Key] != nil:
				lists[e[0].Key].Values = append(lists[e[0].Key].Values, e[0].Values...)
				continue
			case isList:
				term = *term.DeepCopy()
				lists[e[0].Key] = &term.MatchExpressions[0]
			}
			union.NodeSelectorTerms = append(union.NodeSelectorTerms, term)
		}
	}
	return union
}

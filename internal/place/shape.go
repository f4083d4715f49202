package place

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Shape is what a pod asks of its node and of other pods, apart from room.
// It is immutable. A nil Shape asks nothing.
type Shape struct {
	// key is equal for pods of one template.
	key shapeKey
	wishes
	peers []*peerRule
}

type shapeKey [16]byte

// wishes is the part of a pod's spec that says which nodes suit it.
type wishes struct {
	Selector    map[string]string    `json:",omitempty"`
	Affinity    *corev1.NodeAffinity `json:",omitempty"`
	Tolerations []corev1.Toleration  `json:",omitempty"`
	// Extended are the extended resources that it requests.
	Extended []corev1.ResourceName `json:",omitempty"`
}

var anyShape = &Shape{}

// ShapeOf extracts a Shape. It shares maps and slices with the pod.
func ShapeOf(pod *corev1.Pod) *Shape {
	s := &Shape{
		wishes: wishes{Selector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations, Extended: extendedResourcesOf(pod)},
		peers:  peerRulesOf(pod),
	}
	if pod.Spec.Affinity != nil {
		s.Affinity = pod.Spec.Affinity.NodeAffinity
	}
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	// Neither API types nor a hash can make Encode fail.
	_ = encoder.Encode(s.wishes)
	for _, rule := range s.peers {
		_ = encoder.Encode(rule.id)
	}
	copy(s.key[:], hash.Sum(nil))
	return s
}

// Spreads reports whether the pod has a hard topology spread constraint.
// kube-scheduler checks those pod by pod, so the order of arrival matters.
func (s *Shape) Spreads() bool {
	return s != nil && slices.ContainsFunc(s.peers, (*peerRule).spreads)
}

// Equal reports whether both ask the same.
func (s *Shape) Equal(other *Shape) bool {
	return cmp.Or(s, anyShape).key == cmp.Or(other, anyShape).key
}

// NumTolerations can only grow in a pod's life, so it tells whether they have changed.
func (s *Shape) NumTolerations() int { return len(cmp.Or(s, anyShape).Tolerations) }

// ConcernsPods reports whether it has required affinity, anti-affinity or spread.
func (s *Shape) ConcernsPods() bool { return s != nil && len(s.peers) > 0 }

func (w *wishes) required() nodeaffinity.RequiredNodeAffinity {
	return nodeaffinity.NewRequiredNodeAffinity(w.Selector, &corev1.Affinity{NodeAffinity: w.Affinity})
}

// untolerated finds a taint that keeps the pod off a node, a cordon before any other, and counts those that only discourage it.
func (w *wishes) untolerated(n *Node) (hard *corev1.Taint, soft int) {
	for i := range n.Taints {
		// The API server refuses comparison operators where they are switched off.
		switch taint := &n.Taints[i]; {
		case schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, w.Tolerations, taint, true):
		case taint.Effect == corev1.TaintEffectPreferNoSchedule:
			soft++
		case hard == nil || taint.Key == corev1.TaintNodeUnschedulable:
			hard = taint
		}
	}
	return hard, soft
}

// suitability is a Shape's verdict on every node of an inventory.
type suitability struct {
	// nodes are those that the pod may run on, by name.
	nodes []slot
	// verdicts and liking are by slot. A higher liking is better.
	verdicts []verdict
	liking   []int32
	// exclusions are the nodes that only a taint rules out.
	exclusions []exclusion
}

type verdict uint8

const (
	selected verdict = 1 << iota
	tolerated
	equipped
	suitable = selected | tolerated | equipped
)

// softTaint outweighs any preferred affinity that a pod is likely to have.
const softTaint = 1000

func (w *wishes) judge(nodes []*Node, order []slot) *suitability {
	s := &suitability{verdicts: make([]verdict, len(nodes)), liking: make([]int32, len(nodes))}
	required := w.required()
	var preferred *nodeaffinity.PreferredSchedulingTerms
	if w.Affinity != nil {
		// Terms that do not parse prefer nothing, and kube-scheduler reports them.
		preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(w.Affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	var object corev1.Node
	for _, at := range order {
		if ok, _ := required.Match(nodes[at].describe(&object)); ok {
			s.verdicts[at] |= selected
		}
		hard, soft := w.untolerated(nodes[at])
		if hard == nil {
			s.verdicts[at] |= tolerated
		} else if s.verdicts[at] == selected {
			s.exclude(hard, at)
		}
		if w.claimsOnly(nodes[at]) == "" {
			s.verdicts[at] |= equipped
		}
		if s.verdicts[at] != suitable {
			continue
		}
		s.nodes = append(s.nodes, at)
		s.liking[at] = int32(-soft * softTaint)
		if preferred != nil {
			s.liking[at] += int32(preferred.Score(&object))
		}
	}
	return s
}

package gang

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationMembership holds a Membership as JSON.
const AnnotationMembership = StatusPrefix + "membership"

// Membership is what admission read from a pod's workload because the pod could not tell it: where in
// which gang the pod stands. Only the pods of operators, and of workloads that make several gangs, have one.
type Membership struct {
	// Part tells the gangs of one workload apart, and ends their names: a group's number, or a stage.
	Part string `json:"part,omitempty"`
	// Index is the pod's rank within its role, or NoIndex.
	Index int `json:"index"`

	// Operator is the object that restarts and ends the pod. It and the fields below are zero for a group.
	Operator OwnerRef `json:"operator,omitzero"`
	Role     string   `json:"role,omitempty"`
	// Roles ends with a count of 0 where the last role is as large as the operator's object says at the time.
	Roles Layout `json:"roles,omitempty"`
	// Wired reports that the operator gives its pods the variables by which they find each other.
	Wired bool `json:"wired,omitempty"`
}

// MembershipOf is nil for a pod that has none.
func MembershipOf(meta *metav1.ObjectMeta) *Membership {
	text, ok := meta.Annotations[AnnotationMembership]
	if !ok {
		return nil
	}
	m := &Membership{}
	if json.Unmarshal([]byte(text), m) != nil {
		return nil
	}
	return m
}

func (m *Membership) String() string {
	text, _ := json.Marshal(m) // It is plain data.
	return string(text)
}

// Operated reports whether the pod is an operator's. The receiver may be nil.
func (m *Membership) Operated() bool { return m != nil && m.Operator.Kind != "" }

// PartName is the name of one gang of a workload, whose only gang would have the given name.
func PartName(name, part string) string {
	if part == "" {
		return name
	}
	return name + "-" + part
}

// operated fills in what an operator decides, and refuses the keys that would say otherwise.
func (s *settings) operated(spec *Spec, m *Membership) {
	for _, key := range []string{KeyMinSize, KeyRole, KeyRank, KeySuccess, KeyOnFailure, KeyMaxRestarts, KeyCleanup} {
		if s.has(key) {
			s.fail(key, "the %s decides that, through its own fields: remove the key", m.Operator.Kind)
			delete(s.values, key)
		}
	}
	spec.Operated, spec.Role, spec.Roles = true, m.Role, m.Roles
	if len(m.Roles) > 0 && m.Roles[len(m.Roles)-1].Count > 0 {
		spec.Size, _ = m.Roles.Span("")
	}
}

// operatorsWiring sets the defaults for the pods of an operator, which it may replace one by one.
func (s *settings) operatorsWiring(spec *Spec, m *Membership) {
	switch {
	case m.Wired && !s.has(KeyFramework):
		spec.Framework, spec.OperatorWires = NoFramework, true
	case spec.Address == PodIP && !s.has(KeyAddress):
		spec.Address = DNS
	}
}

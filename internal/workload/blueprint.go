package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// blueprint is an operator's object in the terms that all have in common.
type blueprint struct {
	// templates are in the order of their ranks.
	templates []*template
	// wired is gang.Membership.Wired.
	wired bool
	// resizes reports that the last role can be scaled under a running gang.
	resizes bool
	// step is how many of the pods that join a running gang are of use only together.
	step int
	// groups is set where each group of pods is a gang, and is their number.
	groups *int
	// findings are settings that get in a gang's way.
	findings Findings

	revision  string
	suspended bool
	outcome   gang.Phase
	why       string
}

// template stands for the pods that are made from one pod template.
type template struct {
	*corev1.PodTemplateSpec
	// name is what a position calls it, and path is where it is in the object.
	name, path string
	role       string
	pods       int
	// unit is how many of its pods each of its Jobs has.
	unit int
	// spare of its pods are not needed for the gang to start.
	spare int
	// late pods are made only once others of their gang are ready.
	late bool
	// stage is the name of the gang's first template, where the object makes one gang after another.
	stage string
	// done reports that all its pods have succeeded, and held that their stage has yet to come.
	done, held bool
}

// position is a pod's place in a blueprint.
type position struct {
	template string
	index    int
	// group and revision may be empty.
	group, revision string
}

func (t *template) isMember() bool { return followsOperator(&t.ObjectMeta) }

// find gives a template of no pods for a name that the object lacks.
func (b *blueprint) find(name string) *template {
	if i := slices.IndexFunc(b.templates, func(t *template) bool { return t.name == name }); i >= 0 {
		return b.templates[i]
	}
	return &template{PodTemplateSpec: &corev1.PodTemplateSpec{}}
}

// members are the templates of one stage that have the label.
func (b *blueprint) members(stage string) []*template {
	return slices.DeleteFunc(slices.Clone(b.templates), func(t *template) bool { return !t.isMember() || t.stage != stage })
}

// layout has a role for each run of templates that share one.
func (b *blueprint) layout(stage string) (roles gang.Layout) {
	for _, t := range b.members(stage) {
		if last := len(roles) - 1; last >= 0 && roles[last].Name == t.role {
			roles[last].Count += t.pods
		} else if t.pods > 0 || b.resizes {
			roles = append(roles, gang.Role{Name: t.role, Count: max(t.pods, 0)})
		}
	}
	return roles
}

func (b *blueprint) membership(ref gang.OwnerRef, t *template, at position) *gang.Membership {
	m := &gang.Membership{Part: cmp.Or(at.group, t.stage), Index: at.index, Operator: ref, Role: t.role, Roles: b.layout(t.stage), Wired: b.wired}
	if m.Operator.Revision = at.revision; b.resizes {
		m.Roles[len(m.Roles)-1].Count = 0
	}
	return m
}

// problems is empty for an object that leaves none of its pods to Muster in this way.
func (b *blueprint) problems() Findings {
	if !slices.ContainsFunc(b.templates, (*template).isMember) {
		return nil
	}
	return b.findings
}

// outcomeOf reads the conditions by which an operator says that its object has ended.
func (b *blueprint) outcomeOf(conditions []condition, succeeded string) {
	for _, c := range conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == succeeded:
			b.outcome = gang.Succeeded
		case c.Type == "Failed":
			b.outcome, b.why = gang.Failed, c.Reason+": "+c.Message
		}
	}
}

type condition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

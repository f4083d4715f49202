package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/muster/muster/internal/gang"
)

// Filter chooses gangs.
type Filter struct {
	selector labels.Selector
	phases   []gang.Phase
	// matched are the gangs that did when they were last seen.
	matched map[gang.Key]bool
}

// NewFilter takes a selector on the labels of a gang's pods, and the names of phases in any case. Either may be empty.
func NewFilter(selector string, phases []string) (f Filter, err error) {
	for _, name := range phases {
		i := slices.IndexFunc(gang.Phases(), func(p gang.Phase) bool { return strings.EqualFold(string(p), strings.TrimSpace(name)) })
		if i < 0 {
			return f, fmt.Errorf("--phase: %s is not one of %v", gang.Quote(name), gang.Phases())
		}
		f.phases = append(f.phases, gang.Phases()[i])
	}
	f.matched = map[gang.Key]bool{}
	f.selector, err = labels.Parse(selector)
	return f, err
}

// Apply keeps, in place, the gangs that match or have just ceased to. So a watch shows what became of each.
func (f Filter) Apply(gangs []*Gang) []*Gang {
	return slices.DeleteFunc(gangs, func(g *Gang) bool {
		selected := f.selector.Empty() || slices.ContainsFunc(g.labels, func(set labels.Set) bool { return f.selector.Matches(set) })
		key := gang.Key{Namespace: g.Metadata.Namespace, Name: g.Metadata.Name}
		if selected && (len(f.phases) == 0 || slices.Contains(f.phases, g.Phase)) {
			f.matched[key] = true
			return false
		}
		defer delete(f.matched, key)
		return !f.matched[key]
	})
}

// GangOf names the gang of a Job that makes one. It is empty for a Job without the label.
func GangOf(job *batchv1.Job) string {
	if name := job.Spec.Template.Labels[gang.Label]; !strings.EqualFold(name, gang.Auto) {
		return name
	}
	return job.Name
}

// HoldsRoom reports whether a gang has started, and is not back in the queue.
func (g *Gang) HoldsRoom() bool { return g.Position == 0 && !g.Started.IsZero() }

// Queue has the gangs that wait, in the order of the queue, and then those that hold room, by when they must end.
func Queue(gangs []*Gang) []*Gang {
	gangs = slices.DeleteFunc(gangs, func(g *Gang) bool { return g.Phase.Ended() })
	known := func(g *Gang) int {
		return slices.Index([]bool{g.Position > 0, !g.HoldsRoom(), !g.Deadline.IsZero(), true}, true)
	}
	slices.SortStableFunc(gangs, func(a, b *Gang) int {
		return cmp.Or(known(a)-known(b), a.Position-b.Position, a.Deadline.Compare(b.Deadline))
	})
	return gangs
}

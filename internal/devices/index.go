package devices

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Index joins pods to their claims, and both to a Catalog. It is not safe for concurrent use.
type Index struct {
	catalog   *Catalog
	pods      map[types.UID]*Pod
	shares    map[types.NamespacedName]*share
	templates map[types.NamespacedName]*Template
	// releasable has the claims that are unbound or marked, and unpaid those for which isUnpaid holds.
	releasable, unpaid sets.Set[*share]
}

// Change says what may have another answer now.
type Change struct {
	// Pods is for Devices.
	Pods []types.UID
	// Unpaid is for the method of that name.
	Unpaid bool
}

// NewIndex is empty. The given resources count as GPUs.
func NewIndex(gpus []corev1.ResourceName) *Index {
	return &Index{
		catalog: NewCatalog(gpus), pods: map[types.UID]*Pod{}, shares: map[types.NamespacedName]*share{},
		templates: map[types.NamespacedName]*Template{}, releasable: sets.New[*share](), unpaid: sets.New[*share](),
	}
}

// Catalog is the one last set.
func (x *Index) Catalog() *Catalog { return x.catalog }

// SetCatalog replaces the catalog.
func (x *Index) SetCatalog(next *Catalog) (change Change) {
	old := x.catalog
	x.catalog = next
	alike := next.chargesAlike(old)
	for uid, p := range x.pods {
		if !alike || next.Differs(old, p.node) {
			change.Pods = append(change.Pods, uid)
		}
	}
	change.Unpaid = len(x.unpaid) > 0
	return change
}

// SetPod records a pod's claims, or with nil that it uses none any more.
func (x *Index) SetPod(uid types.UID, p *Pod) (change Change) {
	if p == nil && x.pods[uid] == nil {
		return change
	}
	keys := sets.New[types.NamespacedName]()
	if old := x.pods[uid]; old != nil {
		for key := range old.claims {
			keys.Insert(key)
			delete(x.shares[key].pods, uid)
		}
	}
	delete(x.pods, uid)
	if p != nil {
		x.pods[uid] = p
		for key := range p.claims {
			keys.Insert(key)
			x.share(key).pods[uid] = p
		}
	}
	change.Pods = []types.UID{uid}
	for key := range keys {
		if !x.settle(key, &change) {
			change.Pods = slices.AppendSeq(change.Pods, maps.Keys(x.share(key).pods))
		}
		x.prune(key)
	}
	return change
}

// claims yields the names of those that are known.
func (p *Pod) claims(yield func(types.NamespacedName) bool) {
	for _, r := range p.refs {
		if r.claim != "" && !yield(p.key(r.claim)) {
			return
		}
	}
}

// SetClaim records a claim, or with nil that it is gone.
func (x *Index) SetClaim(key types.NamespacedName, claim *Claim) (change Change) {
	s := x.share(key)
	s.claim = claim
	x.settle(key, &change)
	change.Pods = slices.Collect(maps.Keys(s.pods))
	x.prune(key)
	return change
}

// SetTemplate records a template, or with nil that it is gone.
func (x *Index) SetTemplate(key types.NamespacedName, template *Template) (change Change) {
	if x.templates[key] = template; template == nil {
		delete(x.templates, key)
	}
	for uid, p := range x.pods {
		if p.namespace == key.Namespace && slices.ContainsFunc(p.refs, func(r ref) bool { return r.template == key.Name }) {
			change.Pods = append(change.Pods, uid)
		}
	}
	return change
}

func (x *Index) share(key types.NamespacedName) *share {
	if x.shares[key] == nil {
		x.shares[key] = &share{pods: map[types.UID]*Pod{}}
	}
	return x.shares[key]
}

func (x *Index) prune(key types.NamespacedName) {
	if s := x.shares[key]; s.claim == nil && len(s.pods) == 0 {
		delete(x.shares, key)
	}
}

// settle follows any change to a share, and reports whether its terms are as they were.
func (x *Index) settle(key types.NamespacedName, change *Change) (same bool) {
	s := x.shares[key]
	old := s.terms
	s.settle()
	change.Unpaid = change.Unpaid || x.unpaid.Has(s) || s.isUnpaid()
	keepIf(x.unpaid, s, s.isUnpaid())
	keepIf(x.releasable, s, s.isUnbound() || s.claim != nil && s.claim.marked)
	return s.equal(old)
}

func keepIf(set sets.Set[*share], s *share, keep bool) {
	if keep {
		set.Insert(s)
	} else {
		set.Delete(s)
	}
}

// Wanted is the Inventory's field of that name.
func (x *Index) Wanted() (w Wanted) {
	waiting := slices.DeleteFunc(slices.Collect(maps.Values(x.pods)), func(p *Pod) bool { return !p.isMember() || p.isBound() })
	slices.SortFunc(waiting, func(a, b *Pod) int { return a.created.Compare(b.created) })
	seen := sets.New[corev1.ResourceName]()
	for _, p := range waiting {
		for _, r := range p.refs {
			if s := x.specOf(p, r); s != nil && !seen.Has(s.layout) {
				seen.Insert(s.layout)
				w.specs = append(w.specs, s)
			}
		}
	}
	return w
}

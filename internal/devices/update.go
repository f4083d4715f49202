package devices

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// maxDerived bounds the selections, and the layouts, that are counted at once. Users choose them, and each is a column of every node.
const maxDerived = 32

// Inventory is what a Catalog is made from. Its objects are told apart by their addresses, and must not change.
type Inventory struct {
	Classes []*resourcev1.DeviceClass
	Slices  []*resourcev1.ResourceSlice
	Rules   []*resourcev1.DeviceTaintRule
	Wanted  Wanted
}

// Wanted is what the members that wait ask for, those of the oldest first.
type Wanted struct{ specs []*spec }

// Update works out only what the catalog does not have yet. That is a run of each new selector on each
// device, and of the allocator on each node for a new layout, so it may take seconds.
func (c *Catalog) Update(ctx context.Context, inventory Inventory) (*Catalog, error) {
	inventory.Rules = slices.SortedFunc(slices.Values(inventory.Rules), func(a, b *resourcev1.DeviceTaintRule) int { return strings.Compare(a.Name, b.Name) })
	u := update{old: c, Catalog: &Catalog{
		gpus: c.gpus, searches: c.searches, inventory: inventory, classes: classes{}, providers: map[corev1.ResourceName]*filter{}, hosts: map[string]*host{},
		counted: sets.New[corev1.ResourceName](), declined: sets.New[corev1.ResourceName](), profiles: map[corev1.ResourceName]profile{},
	}}
	u.addClasses()
	u.addSelections()
	u.addHosts()
	u.match(ctx)
	u.addLayouts(ctx)
	u.tally()
	return u.Catalog, ctx.Err()
}

// update is a Catalog in the making.
type update struct {
	*Catalog
	old *Catalog
	// drafts are the hosts that this update has made, and may still change.
	drafts map[string]*host
}

func (c *Catalog) filterNamed(name corev1.ResourceName) *filter {
	if i := slices.IndexFunc(c.filters, func(f *filter) bool { return f.name == name }); i >= 0 {
		return c.filters[i]
	}
	return nil
}

func (u *update) addClasses() {
	// Of two classes that provide one resource kube-scheduler takes the newer, and then the first by name.
	for _, class := range slices.SortedFunc(slices.Values(u.inventory.Classes), func(a, b *resourcev1.DeviceClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	}) {
		f := u.old.filterNamed(classResource(class.Name))
		if u.old.classes[class.Name] != class {
			f = newFilter(selectionOf(class.Name, nil, nil), nil, class.Spec.Selectors, resourcev1.CELSelectorExpressionMaxCost)
		}
		u.classes[class.Name], u.filters = class, append(u.filters, f)
		u.counted.Insert(f.name)
		if name := corev1.ResourceName(ptr.Deref(class.Spec.ExtendedResourceName, "")); name != "" && u.providers[name] == nil {
			u.providers[name] = f
		}
	}
}

// addSelections keeps those that nobody wants now while there is room, as the next gang is likely to.
func (u *update) addSelections() {
	var candidates []selection
	for _, s := range u.inventory.Wanted.specs {
		for o := range s.options {
			candidates = append(candidates, o.selection)
		}
	}
	wanted := len(candidates)
	for _, f := range u.old.filters {
		candidates = append(candidates, f.selection)
	}
	for i, s := range candidates {
		parent := u.filterNamed(classResource(s.class))
		switch f := u.old.filterNamed(s.name); {
		case parent == nil || u.counted.Has(s.name):
		case u.old.declined.Has(s.name) || len(u.filters) == len(u.classes)+maxDerived:
			if i < wanted {
				u.declined.Insert(s.name)
			}
		default:
			if f == nil || f.parent != parent {
				f = newFilter(s, parent, s.selectors, selectorCost)
			}
			u.filters = append(u.filters, f)
			u.counted.Insert(s.name)
		}
	}
	slices.SortFunc(u.filters[len(u.classes):], func(a, b *filter) int { return cmp.Compare(a.name, b.name) })
}

// addHosts keeps each host for which nothing has changed, and makes drafts of the others.
func (u *update) addHosts() {
	type pool struct{ driver, name string }
	latest := map[pool]int64{}
	for _, s := range u.inventory.Slices {
		key := pool{s.Spec.Driver, s.Spec.Pool.Name}
		latest[key] = max(latest[key], s.Spec.Pool.Generation)
	}
	byNode := map[string][]*resourcev1.ResourceSlice{}
	for _, s := range u.inventory.Slices {
		if node := ptr.Deref(s.Spec.NodeName, network); s.Spec.Pool.Generation == latest[pool{s.Spec.Driver, s.Spec.Pool.Name}] {
			byNode[node] = append(byNode[node], s)
		}
	}
	u.drafts = map[string]*host{}
	sameRules := slices.Equal(u.inventory.Rules, u.old.inventory.Rules)
	sameFilters := slices.Equal(u.filters, u.old.filters)
	for node, published := range byNode {
		slices.SortFunc(published, func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
		old := u.old.hosts[node]
		if old == nil || !slices.Equal(old.published, published) {
			old = &host{}
		} else if sameRules && sameFilters {
			u.hosts[node] = old
			continue
		}
		h := u.draft(node, published, old)
		if !sameRules || !maps.Equal(u.classes, u.old.classes) {
			clear(h.layouts)
		}
	}
}

// draft starts a host with the results of an earlier one that had the same slices.
func (u *update) draft(node string, published []*resourcev1.ResourceSlice, old *host) *host {
	h := newHost(node, published, u.inventory.Rules)
	for _, f := range u.filters {
		if matches, ok := old.matches[f]; ok {
			h.matches[f] = matches
		}
	}
	maps.Copy(h.layouts, old.layouts)
	u.hosts[node], u.drafts[node] = h, h
	return h
}

// match runs the filters that the drafts lack. A selection that has no answer for a device is declined.
func (u *update) match(ctx context.Context) {
	u.filters = slices.DeleteFunc(u.filters, func(f *filter) bool {
		for _, h := range u.drafts {
			if _, done := h.matches[f]; !done && !h.match(ctx, f) {
				u.counted.Delete(f.name)
				u.declined.Insert(f.name)
				return true
			}
		}
		return false
	})
	if len(u.drafts) < len(u.hosts) && !slices.Equal(u.filters, u.old.filters) {
		u.draftAll()
	}
}

func (h *host) match(ctx context.Context, f *filter) bool {
	matches := make([]bool, len(h.devices))
	for i := range h.devices {
		if f.parent != nil && !h.matches[f.parent][i] {
			continue
		}
		var known bool
		if matches[i], known = f.matches(ctx, &h.devices[i]); !known && f.parent != nil {
			return false
		}
	}
	h.matches[f] = matches
	return true
}

func (u *update) draftAll() {
	for node, h := range u.hosts {
		if u.drafts[node] == nil {
			u.draft(node, h.published, h)
		}
	}
}

// addLayouts goes by the old catalog for which claims need one. If that has changed, the index asks for another update.
func (u *update) addLayouts(ctx context.Context) {
	for i, s := range slices.Concat(u.inventory.Wanted.specs, u.old.layouts) {
		if !u.old.needsLayout(s) || u.missingClass(s) != "" || u.counted.Has(s.layout) || u.declined.Has(s.layout) {
			continue
		}
		if !u.old.declined.Has(s.layout) && len(u.layouts) < maxDerived && u.fit(ctx, s) {
			u.layouts = append(u.layouts, s)
			u.counted.Insert(s.layout)
		} else if i < len(u.inventory.Wanted.specs) {
			u.declined.Insert(s.layout)
		}
	}
	if !u.counted.Equal(u.old.counted) {
		u.draftAll()
	}
}

// fit runs the allocator on the hosts that lack a layout, and reports whether it answered for all in time.
func (u *update) fit(ctx context.Context, s *spec) bool {
	ctx, cancel := context.WithTimeout(ctx, layoutTime)
	defer cancel()
	if !u.old.counted.Has(s.layout) {
		u.draftAll()
	}
	for _, h := range u.drafts {
		if _, done := h.layouts[s.layout]; done || h.name == network {
			continue
		}
		copies, err := h.copies(ctx, s, emptyState(), u.classes, u.searches.programs)
		if err != nil || ctx.Err() != nil {
			return false
		}
		h.layouts[s.layout] = copies
	}
	return true
}

func (u *update) tally() {
	for _, h := range u.drafts {
		maps.DeleteFunc(h.layouts, func(name corev1.ResourceName, _ int64) bool { return !u.counted.Has(name) })
		h.tally(u.Catalog)
		if len(h.layouts) > 0 {
			h.allocator = &nodeAllocator{searches: u.searches, host: h, classes: u.classes, layouts: u.layouts}
		}
	}
	for _, h := range u.hosts {
		for name, p := range h.profiles {
			if all, ok := u.profiles[name]; ok {
				p = all.join(p)
			}
			u.profiles[name] = p
		}
	}
}

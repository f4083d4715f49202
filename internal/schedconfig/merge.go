package schedconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/kyaml/comments"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/volumes"
)

// Merge adds Muster's profile and extenders to a configuration in YAML or JSON,
// or brings them up to date. All else stays: other profiles and extenders,
// fields that this build does not know, and in YAML comments and the order of keys.
// Merging the result again changes nothing.
func Merge(existing io.Reader, o Options) ([]byte, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	f, err := parseFile(existing)
	if err != nil {
		return nil, err
	}
	for _, edit := range []func(Options) error{f.mergeClient, f.mergeLease, f.mergeProfiles, f.mergeExtenders} {
		if err := edit(o); err != nil {
			return nil, err
		}
	}
	return f.encode()
}

func (f *file) mergeClient(o Options) error {
	if o.Kubeconfig == "" {
		return nil
	}
	return patch(f.section("clientConnection", yaml.MappingNode), clientConnection{Kubeconfig: o.Kubeconfig})
}

// mergeLease keeps a second scheduler from contending with the cluster's.
func (f *file) mergeLease(o Options) error {
	if !o.Bundled {
		return nil
	}
	return patch(f.section("leaderElection", yaml.MappingNode), leaderElection{
		ResourceNamespace: cmp.Or(f.before.LeaderElection.ResourceNamespace, o.LeaseNamespace, "muster-system"),
		ResourceName:      cmp.Or(f.before.LeaderElection.ResourceName, gang.BundledScheduler),
	})
}

// mergeProfiles leaves a profile with one of Muster's names as the operator has it, but for a missing limit on its wait for volumes.
func (f *file) mergeProfiles(o Options) error {
	profiles := f.section("profiles", yaml.SequenceNode)
	var names []string
	for _, p := range f.before.Profiles {
		names = append(names, ptr.Deref(p.SchedulerName, ""))
	}
	// kube-scheduler supplies the default profile, and its name, only while there is no other.
	if len(names) == 0 && !o.Bundled {
		names = []string{""}
		add(profiles, yaml.NewMapRNode(nil))
	}
	if slices.Equal(names, []string{""}) {
		names[0] = defaultScheduler
		if err := patch(item(profiles, 0), profile{SchedulerName: defaultScheduler}); err != nil {
			return err
		}
	}
	switch {
	case slices.Contains(names, ""):
		return fmt.Errorf("profile %d has no schedulerName", slices.Index(names, "")+1)
	case o.Bundled && (o.profileName() == defaultScheduler || slices.Contains(names, defaultScheduler)):
		return errors.New("a bundled scheduler must not have the profile default-scheduler: it would compete for every pod")
	}

	// Members obey the filters that other pods obey, and kube-scheduler
	// refuses profiles that sort the queue differently.
	var model profile
	if len(names) > 0 {
		if err := item(profiles, max(0, slices.Index(names, defaultScheduler))).YNode().Decode(&model); err != nil {
			return err
		}
	}
	wanted := []profile{o.memberProfile(model)}
	if o.Bundled {
		wanted = append(wanted, o.routedProfile(model))
	}
	for _, p := range wanted {
		if slices.Contains(names, p.SchedulerName) {
			continue
		}
		if err := patch(add(profiles, yaml.NewMapRNode(nil)), p); err != nil {
			return err
		}
	}
	if i := slices.Index(names, o.profileName()); i >= 0 {
		return limitVolumeWait(item(profiles, i), false)
	}
	return limitVolumeWait(item(profiles, len(names)), true)
}

// limitVolumeWait makes kube-scheduler give up a member's room when Muster does, and not ten minutes later.
// In a profile that was there already, a limit that the operator has set stays.
func limitVolumeWait(members *yaml.RNode, isNew bool) error {
	const key = "bindTimeoutSeconds"
	args, err := members.Pipe(yaml.LookupCreate(yaml.MappingNode, "pluginConfig", "[name=VolumeBinding]", "args"))
	if err != nil || !isNew && args.Field(key) != nil {
		return err
	}
	return args.PipeE(yaml.SetField(key, yaml.NewRNode(&yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagInt, Value: fmt.Sprint(volumes.Patience.Seconds())})))
}

func (f *file) mergeExtenders(o Options) error {
	have := f.before.Extenders
	binder := slices.IndexFunc(have, managesMembers)
	for i, e := range have {
		if i != binder && e.BindVerb != "" {
			return fmt.Errorf("the extender %q binds pods, and kube-scheduler allows only one that does: "+
				"remove its bindVerb, or use Muster's bundled scheduler", e.URLPrefix)
		}
	}
	// The other entries are known by the URL that they share with the binder, and by their verbs.
	find := func(scores bool) int {
		return slices.IndexFunc(have, func(e schedulerv1.Extender) bool {
			ours := e.URLPrefix == o.entry().URLPrefix || binder >= 0 && e.URLPrefix == have[binder].URLPrefix
			return ours && !managesMembers(e) && scores == (e.PrioritizeVerb != "")
		})
	}
	wanted, places := []extender{o.binder(), o.filter()}, []int{binder, find(false)}
	// An entry that names no resource would be called for every pod.
	if packer, at := o.packer(have), find(true); at >= 0 || !o.Bundled && len(packer.ManagedResources) > 0 {
		wanted, places = append(wanted, packer), append(places, at)
	}
	extenders := f.section("extenders", yaml.SequenceNode)
	for i, at := range places {
		var err error
		if at < 0 {
			err = patch(add(extenders, yaml.NewMapRNode(nil)), wanted[i])
		} else {
			err = patch(item(extenders, at), wanted[i].over(have[at]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func managesMembers(e schedulerv1.Extender) bool { return manages(e, gang.Marker) }

func manages(e schedulerv1.Extender, name corev1.ResourceName) bool {
	return slices.ContainsFunc(e.ManagedResources, func(r schedulerv1.ExtenderManagedResource) bool { return r.Name == string(name) })
}

// over is what e changes in an entry that exists. A timeout, a weight and resources stay as the operator tuned them.
func (e extender) over(old schedulerv1.Extender) extender {
	e.ManagedResources, e.Weight = nil, 0
	if old.HTTPTimeout.Duration != 0 {
		e.HTTPTimeout = ""
	}
	if old.Ignorable && e.Ignorable == nil {
		e.Ignorable = new(false)
	}
	return e
}

func item(list *yaml.RNode, i int) *yaml.RNode { return yaml.NewRNode(list.Content()[i]) }

func add(list, entry *yaml.RNode) *yaml.RNode {
	list.YNode().Content = append(list.Content(), entry.YNode())
	return entry
}

// patch lays the fields that are set over a mapping, and keeps its comments.
func patch[T clientConnection | leaderElection | profile | extender](mapping *yaml.RNode, fields T) error {
	var node yaml.Node
	if err := node.Encode(fields); err != nil {
		return err
	}
	if len(mapping.Content()) == 0 {
		mapping.YNode().Kind, mapping.YNode().Tag, mapping.YNode().Style, mapping.YNode().Content = yaml.MappingNode, "", 0, node.Content
		return nil
	}
	before := mapping.Copy()
	if _, err := merge2.Merge(yaml.NewRNode(&node), mapping, yaml.MergeOptions{}); err != nil {
		return err
	}
	return comments.CopyComments(before, mapping)
}

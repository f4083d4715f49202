package schedconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/kyaml/comments"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"

	"github.com/muster/muster/internal/gang"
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
		ResourceName:      cmp.Or(f.before.LeaderElection.ResourceName, "muster-scheduler"),
	})
}

// mergeProfiles leaves a profile of Muster's name as the operator has it.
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
	case slices.Contains(names, o.profileName()):
		return nil
	}

	// Members obey the filters that other pods obey, and kube-scheduler
	// refuses profiles that sort the queue differently.
	var model profile
	if len(names) > 0 {
		if err := item(profiles, max(0, slices.Index(names, defaultScheduler))).YNode().Decode(&model); err != nil {
			return err
		}
	}
	return patch(add(profiles, yaml.NewMapRNode(nil)), o.memberProfile(model))
}

func (f *file) mergeExtenders(o Options) error {
	have, wanted := f.before.Extenders, o.extenders()
	binder := slices.IndexFunc(have, managesMembers)
	for i, e := range have {
		if i != binder && e.BindVerb != "" {
			return fmt.Errorf("the extender %q binds pods, and kube-scheduler allows only one that does: "+
				"remove its bindVerb, or use Muster's bundled scheduler", e.URLPrefix)
		}
	}
	// The entry for all pods is known by the URL that it shares with the binder.
	filter := slices.IndexFunc(have, func(e schedulerv1.Extender) bool {
		return !managesMembers(e) && (e.URLPrefix == wanted[0].URLPrefix || binder >= 0 && e.URLPrefix == have[binder].URLPrefix)
	})
	extenders := f.section("extenders", yaml.SequenceNode)
	for i, at := range []int{binder, filter}[:len(wanted)] {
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

func managesMembers(e schedulerv1.Extender) bool {
	return slices.ContainsFunc(e.ManagedResources, func(r schedulerv1.ExtenderManagedResource) bool { return r.Name == string(gang.Marker) })
}

// over is what e changes in an entry that exists. A timeout that the operator tuned stays, and so do resources that they added.
func (e extender) over(old schedulerv1.Extender) extender {
	e.ManagedResources = nil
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

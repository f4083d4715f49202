package schedconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/gang"
)

// Merge adds Muster's profile and extenders to a configuration in YAML or JSON,
// or brings them up to date. All else stays: other profiles and extenders,
// fields that this build does not know, comments, and the order of keys.
// Merging the result again changes nothing.
func Merge(existing []byte, o Options) ([]byte, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	f, err := parseFile(existing)
	if err != nil {
		return nil, err
	}
	config, err := f.configuration()
	if err != nil {
		return nil, err
	}
	if o.Kubeconfig != "" {
		set(child(config, "clientConnection", yaml.MappingNode), "kubeconfig", o.Kubeconfig)
	}
	if o.Bundled {
		if err := takeOwnLease(config, o); err != nil {
			return nil, err
		}
	}
	if err := mergeProfile(child(config, "profiles", yaml.SequenceNode), o); err != nil {
		return nil, err
	}
	if err := mergeExtenders(child(config, "extenders", yaml.SequenceNode), o); err != nil {
		return nil, err
	}
	return f.encode()
}

// takeOwnLease keeps a second scheduler from contending with the cluster's.
func takeOwnLease(config *yaml.Node, o Options) error {
	profiles := get(config, "profiles")
	if o.profileName() == defaultScheduler || profiles != nil && slices.ContainsFunc(profiles.Content, isProfile(defaultScheduler)) {
		return errors.New("a bundled scheduler must not have the profile default-scheduler: it would compete for every pod")
	}
	election := child(config, "leaderElection", yaml.MappingNode)
	setDefault(election, "resourceNamespace", cmp.Or(o.LeaseNamespace, "muster-system"))
	setDefault(election, "resourceName", "muster-scheduler")
	return nil
}

func isProfile(name string) func(*yaml.Node) bool {
	return func(profile *yaml.Node) bool { return cmp.Or(text(profile, "schedulerName"), defaultScheduler) == name }
}

// mergeProfile leaves a profile of Muster's name as the operator has it.
func mergeProfile(profiles *yaml.Node, o Options) error {
	// kube-scheduler supplies the default profile, and its name, only while there is no other.
	if len(profiles.Content) == 0 && !o.Bundled {
		add(profiles, &yaml.Node{Kind: yaml.MappingNode})
	}
	if len(profiles.Content) == 1 {
		setDefault(own(profiles, 0), "schedulerName", defaultScheduler)
	}
	if i := slices.IndexFunc(profiles.Content, func(p *yaml.Node) bool { return text(p, "schedulerName") == "" }); i >= 0 {
		return fmt.Errorf("line %d: a profile has no schedulerName", profiles.Content[i].Line)
	}
	if slices.ContainsFunc(profiles.Content, isProfile(o.profileName())) {
		return nil
	}

	profile := &yaml.Node{Kind: yaml.MappingNode}
	set(profile, "schedulerName", o.profileName())
	// The smallest sample, 100 nodes. Muster has chosen the host already.
	set(profile, "percentageOfNodesToScore", 1)
	if len(profiles.Content) > 0 {
		// Members obey the filters that other pods obey, and kube-scheduler
		// refuses profiles that sort the queue differently.
		model := profiles.Content[max(0, slices.IndexFunc(profiles.Content, isProfile(defaultScheduler)))]
		for _, key := range []string{"pluginConfig", "plugins"} {
			if value := get(model, key); value != nil {
				put(profile, key, clone(value))
			}
		}
	}
	plugins := child(profile, "plugins", yaml.MappingNode)
	for _, point := range []string{"preScore", "score"} {
		put(plugins, point, nodeOf(pluginSet{Disabled: []named{{"*"}}}))
	}
	add(profiles, profile)
	return nil
}

func mergeExtenders(extenders *yaml.Node, o Options) error {
	wanted := o.extenders()
	binder := slices.IndexFunc(extenders.Content, managesMembers)
	for i, e := range extenders.Content {
		if i != binder && text(e, "bindVerb") != "" {
			return fmt.Errorf("line %d: the extender %q binds pods, and kube-scheduler allows only one that does: "+
				"remove its bindVerb, or use Muster's bundled scheduler", e.Line, text(e, "urlPrefix"))
		}
	}
	// The entry for all pods is known by the URL that it shares with the binder.
	known := []string{wanted[0].URLPrefix}
	if binder >= 0 {
		known = append(known, text(extenders.Content[binder], "urlPrefix"))
	}
	filter := slices.IndexFunc(extenders.Content, func(e *yaml.Node) bool {
		return !managesMembers(e) && slices.Contains(known, text(e, "urlPrefix"))
	})
	for i, at := range []int{binder, filter}[:len(wanted)] {
		if at < 0 {
			add(extenders, nodeOf(wanted[i]))
		} else {
			update(own(extenders, at), wanted[i])
		}
	}
	return nil
}

func managesMembers(e *yaml.Node) bool {
	resources := get(e, "managedResources")
	return resources != nil && slices.ContainsFunc(resources.Content, func(r *yaml.Node) bool {
		return text(r, "name") == string(gang.Marker)
	})
}

// update brings one of Muster's entries up to date. It keeps a timeout that the
// operator tuned, and whatever they added.
func update(entry *yaml.Node, e extender) {
	set(entry, "urlPrefix", e.URLPrefix)
	for _, verb := range [][2]string{{"filterVerb", e.FilterVerb}, {"preemptVerb", e.PreemptVerb}, {"bindVerb", e.BindVerb}} {
		if verb[1] != "" {
			set(entry, verb[0], verb[1])
		}
	}
	if e.Ignorable || get(entry, "ignorable") != nil {
		set(entry, "ignorable", e.Ignorable)
	}
	set(entry, "nodeCacheCapable", e.NodeCacheCapable)
	setDefault(entry, "httpTimeout", e.HTTPTimeout)
	set(entry, "enableHTTPS", e.EnableHTTPS)
	tls := child(entry, "tlsConfig", yaml.MappingNode)
	set(tls, "caFile", e.TLSConfig.CAFile)
	set(tls, "certFile", e.TLSConfig.CertFile)
	set(tls, "keyFile", e.TLSConfig.KeyFile)
	if e.TLSConfig.ServerName != "" {
		set(tls, "serverName", e.TLSConfig.ServerName)
	}
}

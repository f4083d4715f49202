// Package wire knows what each framework reads at start-up, and has no client,
// clock or logger.
//
// A pod's environment is fixed at admission, before its rank or any address is
// known. So Inject refers to values that come later: a pod's own to annotations
// that arrive with its Binding (Gang.Annotations), and shared ones to required
// keys of the record (Gang.Values), which hold a container back until they exist.
//
// Each framework is one file that calls register.
package wire

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// framework is the contract of one value of the framework key. Only env is required.
type framework struct {
	// variables are all the names that env may set. They tell Muster's entries from the user's in a copied pod.
	variables []string
	// portVariables are where a user may choose the port that a member listens on.
	portVariables []string
	// These variables hold a pod's rank, the number of pods or of processes, and the master's address. A constant can contradict them.
	ranks, sizes, worldSizes, addresses []string
	// launchers reports that torchrun and its like may start the processes.
	launchers bool
	// roles, if any, are the only ones that the framework knows.
	roles []role
	// modes are the values of the mode key.
	modes []string
	// hostPorts is the default block on the host network, if more than one.
	hostPorts int
	// elastic reports that the framework can run with fewer members than its size.
	elastic bool

	// settle fills in the framework's defaults, and refuses what it cannot run.
	settle func(spec *gang.Spec, pod *corev1.Pod) error
	// advise gives warnings.
	advise func(spec *gang.Spec, pod *corev1.Pod) []string
	// serves and listed answer Serves and Listed.
	serves, listed func(spec *gang.Spec, role string) bool
	// longestList is the variable that names the most members, and their number.
	longestList func(spec *gang.Spec, layout gang.Layout) (variable string, members int)

	// env sets one container's variables, at admission.
	env func(e *env)
	// share and annotate supply what env refers to.
	share    func(v *values)
	annotate func(g *Gang, rank int, annotations map[string]string)
}

// role is one that a framework knows.
type role struct {
	name string
	// single roles have one member at most.
	single bool
}

// frameworks is written only while the package is initialised.
var frameworks = map[gang.Framework]*framework{}

func register(name gang.Framework, f *framework) { frameworks[name] = f }

// frameworkOf has no variables of its own for a name that Parse would refuse.
func frameworkOf(spec *gang.Spec) *framework {
	return cmp.Or(frameworks[spec.Framework], frameworks[none])
}

// Frameworks lists the values of the framework key.
func Frameworks() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(frameworks)) {
		names = append(names, string(name))
	}
	return names
}

// Parse is gang.Parse with what only the framework knows: whether its name,
// mode and roles are valid, and its defaults.
func Parse(pod *corev1.Pod, d gang.Defaults) (*gang.Spec, error) {
	spec, err := gang.Parse(pod, d, workload.KindOf(workload.OwnerOf(pod)).TellsSize())
	if err != nil {
		return nil, err
	}
	f, ok := frameworks[spec.Framework]
	if !ok {
		return nil, gang.NotOneOf(gang.KeyFramework, string(spec.Framework), Frameworks())
	}
	if err := f.accepts(spec); err != nil {
		return nil, err
	}
	if pod.Spec.HostNetwork && !gang.Declared(&pod.ObjectMeta, gang.KeyHostPorts) {
		spec.HostPorts = max(spec.HostPorts, f.hostPorts)
	}
	if f.settle != nil {
		if err := f.settle(spec, pod); err != nil {
			return nil, err
		}
	}
	if err := canSucceed(spec); err != nil {
		return nil, err
	}
	return spec, nil
}

func (f *framework) accepts(spec *gang.Spec) error {
	switch {
	case spec.Mode != "" && len(f.modes) == 0:
		return gang.KeyErrorf(gang.KeyMode, "%s has no modes: remove the key", spec.Framework)
	case spec.Mode != "" && !slices.Contains(f.modes, spec.Mode):
		return gang.NotOneOf(gang.KeyMode, spec.Mode, f.modes)
	case spec.Elastic() && !f.elastic:
		return gang.KeyErrorf(gang.KeyMinSize, "%s needs all its members from the start: remove the key", spec.Framework)
	case len(f.roles) == 0:
		return nil
	}
	names := make([]string, len(f.roles))
	for i, known := range f.roles {
		names[i] = known.name
	}
	for _, r := range spec.Roles {
		switch i := slices.Index(names, r.Name); {
		case i < 0:
			return gang.NotOneOf(gang.KeyRoles, r.Name, names)
		case f.roles[i].single && r.Count > 1:
			return gang.KeyErrorf(gang.KeyRoles, "%s has one %s at most, not %d", spec.Framework, r.Name, r.Count)
		}
	}
	return nil
}

// canSucceed refuses a gang that would wait for ever for a server to exit.
func canSucceed(spec *gang.Spec) error {
	var exiting []string
	for _, r := range spec.Roles {
		if !Serves(spec, r.Name) {
			exiting = append(exiting, r.Name)
		}
	}
	switch {
	case len(spec.Roles) == 0:
		return nil
	case len(exiting) == 0:
		return gang.KeyErrorf(gang.KeyRoles, "%s has only servers, which never exit: add a %s", gang.Layout(spec.Roles), gang.DefaultRole)
	case spec.Success == gang.SuccessLeader && Serves(spec, spec.Roles[0].Name):
		return gang.KeyErrorf(gang.KeySuccess, "the leader is a %s, which never exits: write %s", spec.Roles[0].Name, strings.Join(exiting, " or "))
	}
	return nil
}

// Serves reports whether a role never exits, and so never counts for success.
// A role that the success key names is taken to exit.
func Serves(spec *gang.Spec, role string) bool {
	f := frameworkOf(spec)
	return f.serves != nil && spec.Success != role && f.serves(spec, role)
}

// Listed reports whether a role is named in a list of addresses. Its peers
// cannot learn a new one, so losing such a member restarts the gang.
func Listed(spec *gang.Spec, role string) bool {
	f := frameworkOf(spec)
	return f.listed != nil && f.listed(spec, role)
}

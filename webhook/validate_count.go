package webhook

import (
	"cmp"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// count holds the number of pods against the keys. A workload with none is at rest, whatever its keys say.
func (in *inspection) count() {
	spec := in.member.spec
	if in.Pods <= 0 {
		return
	}
	switch pods := max(in.Pods, in.Size); {
	case spec.Group != "":
		in.groups()
		return
	case pods > gang.MaxSize:
		in.Note(workload.WrongCount, "%s: %d is over the limit of %d pods in a gang", in.CountField, pods, gang.MaxSize)
		return
	case spec.Operated:
		if len(spec.Hosts) > 0 && len(spec.Hosts) != in.Size {
			in.Note(workload.WrongCount, "%s: it places %d ranks, but the gang has %d", gang.KeyHosts, len(spec.Hosts), in.Size)
		}
		return
	case spec.Auto && len(spec.Roles) > 1:
		in.Note(workload.Wrong, "%s: the roles %s cannot add up, as auto makes a gang of this %s alone: give the workload of each role the same name in %s",
			gang.KeyRoles, gang.Layout(spec.Roles), in.Kind, gang.Label)
	case spec.Size > 0:
		in.share()
	case len(spec.Hosts) > 0 && len(spec.Hosts) != in.Pods:
		in.Note(workload.WrongCount, "%s: it places %d ranks, but %s is %d: make them equal", gang.KeyHosts, len(spec.Hosts), in.CountField, in.Pods)
	case spec.MinSize > in.Pods:
		in.Note(workload.WrongCount, "%s: %d is more than %s, which is %d: lower it", gang.KeyMinSize, spec.MinSize, in.CountField, in.Pods)
	}
	if in.Pods == 1 {
		return
	}
	if gang.Declared(&in.Template.ObjectMeta, gang.KeyRank) {
		in.Note(workload.WrongCount, "%s: all %d pods would have rank %d: remove the key", gang.KeyRank, in.Pods, in.member.index)
	}
	if name := in.Template.Spec.Hostname; name != "" && spec.Address == gang.DNS && !in.Indexed {
		in.Note(workload.WrongCount, "hostname: all %d pods would have the DNS name %s: remove the field", in.Pods, gang.Quote(name))
	}
}

// groups checks a workload that makes a gang of each size pods.
func (in *inspection) groups() {
	size := in.member.spec.Size
	switch {
	case in.Total > gang.MaxSweep:
		in.Note(workload.WrongCount, "the %s has %d pods, over the limit of %d in all the gangs of one workload", in.Kind, in.Total, gang.MaxSweep)
	case in.Total%size != 0:
		in.Note(workload.WrongCount, "%s: %d does not divide the %s's %d pods: write %d for one gang, or a divisor for several", gang.KeySize, size, in.Kind, in.Total, in.Total)
	}
}

// share compares the workload with the part of a declared gang that it is to fill.
func (in *inspection) share() {
	spec := in.member.spec
	key := gang.KeySize
	if len(spec.Roles) > 0 {
		key = gang.KeyRoles
	}
	_, want := spec.Layout(spec.Size).Span(spec.Role)
	// A numbered workload starts at rank 0, so a second one could not supply the rest of its role.
	numbered := in.Indexed && !gang.Declared(&in.Template.ObjectMeta, gang.KeyRank)
	switch least := cmp.Or(spec.MinSize, want); {
	case least <= in.Pods && in.Pods <= want:
	case in.Pods > want, spec.Auto, numbered && key == gang.KeyRoles:
		in.Note(workload.WrongCount, "%s: it asks for %d %s pods, but %s is %d, so they do not add up: write %s: %d, or correct the key",
			key, want, spec.Role, in.CountField, in.Pods, in.CountField, want)
	case numbered:
		in.Note(workload.Warning, "this %s makes ranks 0 to %d of %d, and a second numbered workload would repeat them: give each a role with %s",
			in.Kind, in.Pods-1, want, gang.KeyRoles)
	default:
		in.Note(workload.Warning, "this %s makes %d of the gang's %d %s pods, and they wait until others bring the rest", in.Kind, in.Pods, want, spec.Role)
	}
}

package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/wire"
)

const (
	// A pod that lacks its values is woken a few times, because the kubelet may
	// hear of the touch before it hears of the record.
	wakeInterval = 2 * time.Second
	wakeRounds   = 3
	// longestIPv4 stands in for addresses that are not known yet.
	longestIPv4 = "255.255.255.255"
)

// wiring describes the gang to the frameworks, with address giving each member's IP.
func (v *view) wiring(assignments []place.Assignment, address func(place.Assignment) string) *wire.Gang {
	g := &wire.Gang{Spec: v.spec, Run: v.rec.State.Run, Attempt: v.rec.Attempt, Size: v.rec.Size, Deadline: v.ends(), Peers: make([]*wire.Peer, v.rec.Size)}
	for _, rank := range v.rec.State.Done {
		if rank < g.Size && v.rec.State.Assigned.Node(rank) == "" {
			g.Peers[rank] = &wire.Peer{Spec: v.spec, Address: wire.CompletedAddress}
		}
	}
	peers := make([]wire.Peer, len(assignments))
	for i, a := range assignments {
		m := v.byUID[a.Pod]
		if a.Rank >= g.Size || a.IsLate() || m.Spec == nil || m.Spec.Operated && m.Fault != nil {
			continue
		}
		peers[i] = m.Peer
		if v.spec.Address == gang.DNS {
			peers[i].Address = fmt.Sprintf("%s.%s.%s.svc.%s", m.Hostname, m.Subdomain, v.Key.Namespace, v.ClusterDomain)
		} else {
			peers[i].Address = address(a)
		}
		g.Peers[a.Rank] = &peers[i]
	}
	return g
}

func (v *view) addressOf(a place.Assignment) string {
	if v.spec.Address == gang.NodeIP {
		return v.Nodes[a.Node].Address
	}
	return v.byUID[a.Pod].IP
}

// rehearseWiring finds a list of peers that is too long before any room is taken.
func (v *view) rehearseWiring(assignments []place.Assignment) error {
	_, _, err := v.wiring(assignments, func(place.Assignment) string { return longestIPv4 }).Values()
	return err
}

// open publishes the values that are known, and lets the planned members be bound.
func (d *decider) open(assignments []place.Assignment) {
	g := d.wiring(assignments, d.addressOf)
	if !d.publish(g) {
		return
	}
	d.out.Bindings = make(map[types.UID]map[string]string, len(d.Plan.Assignments))
	for _, a := range d.Plan.Assignments {
		if !a.IsLate() {
			d.out.Bindings[a.Pod] = g.Annotations(a.Rank)
		}
	}
}

// publish adds to the shared values. Members may have started with those that
// are there, so a gang that only Muster sizes, and in which one would change, is taken down.
func (d *decider) publish(g *wire.Gang) bool {
	values, complete, err := g.Values()
	if err != nil {
		d.fail(d.gangFailure(gang.ReasonListTooLong, "%v", err), "")
		return false
	}
	merged := gang.Values{}
	maps.Copy(merged, d.rec.Values)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if old, ok := merged[key]; ok && old != values[key] && key != wire.KeyDeadline && !d.spec.Elastic() && !d.spec.Operated {
			d.handleFailure(d.gangFailure(gang.ReasonBindFailed, "a member had to move, which changes %s for those already bound", key), true)
			return false
		}
		merged[key] = values[key]
	}
	d.rec.Values = merged
	if complete && d.rec.State.Wired.IsZero() {
		d.rec.State.Wired = d.Now
	}
	return true
}

// completeWiring publishes the pods' addresses as they appear, and wakes the pods that waited for them.
func (d *decider) completeWiring() {
	if d.rec.State.Wired.IsZero() && (!d.publish(d.wiring(d.boundAssignments(), d.addressOf)) || d.rec.State.Wired.IsZero()) {
		return
	}
	round := min(d.Now.Sub(d.rec.State.Wired)/wakeInterval, wakeRounds)
	d.out.Pods.Token = fmt.Sprintf("values-%d", round)
	for _, m := range d.current {
		if !m.AwaitsValues || m.Deleted {
			continue
		}
		if m.Woken != d.out.Pods.Token {
			d.out.Pods.Wake = append(d.out.Pods.Wake, m)
		}
		if round < wakeRounds {
			d.waitUntil(d.rec.State.Wired.Add((round + 1) * wakeInterval))
		}
	}
}

// serviceGrace is how long a Service that the user named may take to appear
// before Muster makes it. Manifests often list it after the workload.
const serviceGrace = 5 * time.Second

// ensureServices asks for the headless Services that the members' names depend on.
func (d *decider) ensureServices(assignments []place.Assignment) {
	if !d.spec.NeedsNames() {
		return
	}
	state := &d.rec.State
	for _, a := range assignments {
		if name := d.byUID[a.Pod].Subdomain; name != "" && !slices.Contains(state.Services, name) {
			state.Services = append(state.Services, name)
		}
	}
	for _, name := range state.Services {
		if name == gang.ServiceName(d.Key.Name) || !d.waitUntil(state.Created.Add(serviceGrace)) {
			d.out.Services = append(d.out.Services, name)
		}
	}
}

// retireServices lets go of the Services of a run that is over.
func (d *decider) retireServices() {
	switch {
	case d.Record == nil:
	case d.rec == nil:
		d.out.Retired = d.Record.State.Services
	case d.rec.State.Run != d.Record.State.Run:
		// The new run takes them over, so that they are retired in the end whether it uses them or not.
		d.rec.State.Services = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.rec.State.Services, d.Record.State.Services))))
	case d.Record.Phase.Ended():
		d.out.Retired, d.rec.State.Services = d.rec.State.Services, nil
	}
}

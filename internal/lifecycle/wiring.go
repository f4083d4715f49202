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
func (r *run) wiring(assignments []place.Assignment, address func(place.Assignment) string) *wire.Gang {
	g := &wire.Gang{Spec: r.spec, Run: r.rec.State.Run, Attempt: r.rec.Attempt, Size: r.rec.Size, Peers: make([]*wire.Peer, r.rec.Size)}
	peers := make([]wire.Peer, len(assignments))
	for i, a := range assignments {
		m := r.byUID[a.Pod]
		if a.Rank >= g.Size || m.Spec == nil {
			continue
		}
		peers[i] = m.Peer
		if r.spec.Address == gang.DNS {
			peers[i].Address = fmt.Sprintf("%s.%s.%s.svc.%s", m.Hostname, m.Subdomain, r.Key.Namespace, r.ClusterDomain)
		} else {
			peers[i].Address = address(a)
		}
		g.Peers[a.Rank] = &peers[i]
	}
	return g
}

func (r *run) addressOf(a place.Assignment) string {
	if r.spec.Address == gang.NodeIP {
		return r.Nodes[a.Node].Address
	}
	return r.byUID[a.Pod].IP
}

// rehearseWiring finds a list of peers that is too long before any room is taken.
func (r *run) rehearseWiring(assignments []place.Assignment) error {
	_, _, err := r.wiring(assignments, func(place.Assignment) string { return longestIPv4 }).Values()
	return err
}

// open publishes the values that are known, and lets the planned members be bound.
func (r *run) open(assignments []place.Assignment) {
	g := r.wiring(assignments, r.addressOf)
	if !r.publish(g) {
		return
	}
	r.out.Bindings = make(map[types.UID]map[string]string, len(r.Plan.Assignments))
	for _, a := range r.Plan.Assignments {
		r.out.Bindings[a.Pod] = g.Annotations(a.Rank)
	}
}

// publish adds to the shared values. Members may have started with those that
// are there, so a gang of fixed size in which one would change is taken down.
func (r *run) publish(g *wire.Gang) bool {
	values, complete, err := g.Values()
	if err != nil {
		r.fail(r.gangFailure(gang.ReasonListTooLong, "%v", err), "")
		return false
	}
	merged := gang.Values{}
	maps.Copy(merged, r.rec.Values)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if old, ok := merged[key]; ok && old != values[key] && !r.spec.Elastic() {
			r.suffer(r.gangFailure(gang.ReasonBindFailed, "a member had to move, which changes %s for those already bound", key), true)
			return false
		}
		merged[key] = values[key]
	}
	r.rec.Values = merged
	if complete && r.rec.State.Wired.IsZero() {
		r.rec.State.Wired = r.Now
	}
	return true
}

// completeWiring publishes the pods' addresses as they appear, and wakes the pods that waited for them.
func (r *run) completeWiring() bool {
	if r.rec.State.Wired.IsZero() {
		if !r.publish(r.wiring(r.boundAssignments(), r.addressOf)) {
			return false
		}
		if r.rec.State.Wired.IsZero() {
			return true
		}
	}
	round := min(r.Now.Sub(r.rec.State.Wired)/wakeInterval, wakeRounds)
	r.out.Pods.Token = fmt.Sprintf("values-%d", round)
	for _, m := range r.current {
		if !m.AwaitsValues || m.Deleted {
			continue
		}
		if m.Woken != r.out.Pods.Token {
			r.out.Pods.Wake = append(r.out.Pods.Wake, m)
		}
		if round < wakeRounds {
			r.againAt(r.rec.State.Wired.Add((round + 1) * wakeInterval))
		}
	}
	return true
}

// serviceGrace is how long a Service that the user named may take to appear
// before Muster makes it. Manifests often list it after the workload.
const serviceGrace = 5 * time.Second

// ensureServices asks for the headless Services that the members' names depend on.
func (r *run) ensureServices(assignments []place.Assignment) {
	if r.spec.Address != gang.DNS {
		return
	}
	state := &r.rec.State
	for _, a := range assignments {
		if name := r.byUID[a.Pod].Subdomain; name != "" && !slices.Contains(state.Services, name) {
			state.Services = append(state.Services, name)
		}
	}
	for _, name := range state.Services {
		if name == gang.ServiceName(r.Key.Name) || r.passed(state.Created.Add(serviceGrace)) {
			r.out.Services = append(r.out.Services, name)
		}
	}
}

// retireServices lets go of the Services of a run that is over.
func (r *run) retireServices() {
	switch {
	case r.Record == nil:
	case r.rec == nil:
		r.out.Retired = r.Record.State.Services
	case r.rec.State.Run != r.Record.State.Run:
		// The new run takes them over, so that they are retired in the end whether it uses them or not.
		r.rec.State.Services = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.rec.State.Services, r.Record.State.Services))))
	case r.Record.Phase.Ended():
		r.out.Retired, r.rec.State.Services = r.rec.State.Services, nil
	}
}

package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/place"
)

// reservation is a Reservation as the rest of a pass sees it.
type reservation struct {
	Reservation
	// safe is the earliest that the gang can be counted on to start: what ends by then does not delay it.
	safe time.Time
	// cleared is when the last of the pods should have gone that a preemptor counts on.
	cleared time.Time
	// ends is when its own run would end, or zero.
	ends  time.Time
	nodes map[string]*nodeNeed
	// breadth is how many nodes the gang may use.
	breadth int
	// guessed reports that its time rests on a guess, and trusts is the result of trustsUntil.
	guessed bool
	trusts  time.Time
}

// nodeNeed is what a reservation wants of one node, and what is sure to be given back there in time.
type nodeNeed struct{ wanted, returned room }

type room struct {
	place.Demand
	pods int
}

func (r room) plus(d place.Demand, pods int) room {
	return room{place.Demand{Resources: r.Resources.Add(d.Resources), Ports: slices.Concat(r.Ports, d.Ports)}, r.pods + pods}
}

func (h *reservation) setAssignments(assignments []place.Assignment) {
	h.Assignments, h.nodes = assignments, map[string]*nodeNeed{}
	for i, s := range assignments {
		assignments[i].Demand = s.Demand.Expected()
		if h.nodes[s.Node] == nil {
			h.nodes[s.Node] = &nodeNeed{}
		}
		h.nodes[s.Node].wanted = h.nodes[s.Node].wanted.plus(s.Demand, 1)
	}
}

// expect counts on some room if it comes free in time.
func (h *reservation) expect(s step) {
	if !s.at.IsZero() && !s.at.After(h.safe) || h.Preempting && s.leaving && !s.at.After(h.cleared) {
		h.expectBack(s.assignments)
	}
}

func (h *reservation) expectBack(assignments []place.Assignment) {
	for i := range assignments {
		if need := h.nodes[assignments[i].Node]; need != nil {
			need.returned = need.returned.plus(place.Demand{Resources: assignments[i].Demand.Resources}, 1)
		}
	}
}

func (p *pass) addReservation(h *reservation) {
	i := 0
	for i < len(p.reservations) && !p.reservations[i].safe.After(h.safe) {
		i++
	}
	p.reservations, p.views, p.rivalled = slices.Insert(p.reservations, i, h), nil, nil
	p.result.Reservations = append(p.result.Reservations, h.Reservation)
}

// reservationsBefore counts the reservations up to the last that a gang could delay if it started now.
func (p *pass) reservationsBefore(e *entry) int {
	expected, latest := after(p.Now, e.runtime()), after(p.Now, e.MaxRuntime)
	for i, h := range slices.Backward(p.reservations) {
		inTime := !latest.IsZero() && !latest.After(h.safe) || !expected.IsZero() && !expected.After(h.trusts)
		// A preemptible gang leaves when it is told to, so it delays only those that are clearing their room already.
		if !inTime && (!e.Preemptible || h.Preempting) {
			return i + 1
		}
	}
	return 0
}

// viewFor is the room for a gang that starts now: on each node, the least
// of what is free now and of what is left when each reservation begins.
func (p *pass) viewFor(e *entry) *place.Cluster {
	n := p.reservationsBefore(e)
	if n == 0 {
		return p.Cluster
	}
	if p.views == nil {
		p.views = make([]*place.Cluster, len(p.reservations))
	}
	if p.views[n-1] == nil {
		p.views[n-1] = p.Cluster.Clone()
		for node, r := range withheld(p.reservations[:n]) {
			p.views[n-1].Withhold(node, r.Demand, r.pods)
		}
		for _, h := range p.reservations[:n] {
			for _, s := range h.Assignments {
				p.views[n-1].AddTraits(s.Node, s.Demand.Traits)
			}
		}
	}
	return p.views[n-1]
}

func withheld(reservations []*reservation) map[string]room {
	wanted, most := map[string]room{}, map[string]room{}
	for _, h := range reservations {
		for node, need := range h.nodes {
			all := wanted[node].plus(need.wanted.Demand, need.wanted.pods)
			wanted[node] = all
			r := most[node]
			short := all.Resources.Sub(need.returned.Resources)
			r.Resources = r.Resources.Add(short.Sub(r.Resources))
			r.Ports, r.pods = all.Ports, max(r.pods, all.pods-need.returned.pods)
			most[node] = r
		}
	}
	return most
}

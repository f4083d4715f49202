package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/place"
)

// hold is a reservation as the rest of a pass sees it.
type hold struct {
	Reservation
	// safe is the earliest that the gang can be counted on to start: what ends by then does not delay it.
	safe time.Time
	// ends is when its own run would end, or zero.
	ends  time.Time
	nodes map[string]*nodeClaim
	// breadth is how many nodes the gang may use.
	breadth int
}

// nodeClaim is what a hold wants of one node, and what is sure to be given back there in time.
type nodeClaim struct{ wanted, returned room }

type room struct {
	place.Demand
	pods int
}

func (r room) plus(d place.Demand, pods int) room {
	return room{place.Demand{Resources: r.Resources.Add(d.Resources), Ports: slices.Concat(r.Ports, d.Ports)}, r.pods + pods}
}

func (h *hold) setSeats(seats []Seat) {
	h.Seats, h.nodes = seats, map[string]*nodeClaim{}
	for _, s := range seats {
		if h.nodes[s.Node] == nil {
			h.nodes[s.Node] = &nodeClaim{}
		}
		h.nodes[s.Node].wanted = h.nodes[s.Node].wanted.plus(s.Demand, 1)
	}
}

// expect counts on a holder's seats if it ends in time.
func (h *hold) expect(holder *Holder) {
	if !holder.Ends.IsZero() && !holder.Ends.After(h.safe) {
		h.expectSeats(holder.Seats)
	}
}

func (h *hold) expectSeats(seats []Seat) {
	for i := range seats {
		if claim := h.nodes[seats[i].Node]; claim != nil {
			claim.returned = claim.returned.plus(place.Demand{Resources: seats[i].Demand.Resources}, 1)
		}
	}
}

func (p *pass) addHold(h *hold) {
	i := 0
	for i < len(p.holds) && !p.holds[i].safe.After(h.safe) {
		i++
	}
	p.holds, p.views, p.rivalled = slices.Insert(p.holds, i, h), nil, nil
	p.result.Reservations = append(p.result.Reservations, h.Reservation)
}

// holdsBefore counts the holds that a gang could delay if it ran until end, where zero is for ever.
func (p *pass) holdsBefore(end time.Time) int {
	n := 0
	for n < len(p.holds) && (end.IsZero() || p.holds[n].safe.Before(end)) {
		n++
	}
	return n
}

// viewUntil is the room for a gang that starts now and runs until end: on each
// node, the least of what is free now and of what is left when each hold begins.
func (p *pass) viewUntil(end time.Time) *place.Cluster {
	n := p.holdsBefore(end)
	if n == 0 {
		return p.Cluster
	}
	if p.views == nil {
		p.views = make([]*place.Cluster, len(p.holds))
	}
	if p.views[n-1] == nil {
		p.views[n-1] = p.Cluster.Clone()
		for node, r := range withheld(p.holds[:n]) {
			p.views[n-1].Withhold(node, r.Demand, r.pods)
		}
	}
	return p.views[n-1]
}

func withheld(holds []*hold) map[string]room {
	wanted, most := map[string]room{}, map[string]room{}
	for _, h := range holds {
		for node, claim := range h.nodes {
			all := wanted[node].plus(claim.wanted.Demand, claim.wanted.pods)
			wanted[node] = all
			r := most[node]
			short := all.Resources.Sub(claim.returned.Resources)
			r.Resources = r.Resources.Add(short.Sub(r.Resources))
			r.Ports, r.pods = all.Ports, max(r.pods, all.pods-claim.returned.pods)
			most[node] = r
		}
	}
	return most
}

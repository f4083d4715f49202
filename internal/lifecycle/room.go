package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// claim tells the queue what the gang holds, going by the record as it now stands.
func (r *run) claim() {
	claim := &r.out.Claim
	if r.rec == nil {
		return
	}
	state := &r.rec.State
	claim.Run, claim.Priority = state.Run, state.Policy.Priority
	if state.Started.IsZero() || r.rec.Phase.Ended() || r.abandoned() {
		return
	}
	claim.Holds, claim.Started, claim.Protected = true, state.Started, len(state.Done) > 0
	claim.Binding, claim.Service = r.rec.Phase.Active(), slices.ContainsFunc(state.Owners, member.IsService)
	if state.Policy.MaxRuntime > 0 {
		claim.Ends = state.Started.Add(state.Policy.MaxRuntime)
	}
	claim.Seats = state.Seats
	for rank, node := range state.Seats.Nodes {
		if node == "" || r.isDone(rank) {
			continue
		}
		if m := r.current[rank]; m == nil || !m.Occupies() {
			claim.Keep = append(claim.Keep, Kept{Rank: rank, Node: node, Requests: state.Seats.Requests(rank)})
		}
	}
	if r.rec.Phase == gang.Running && r.spec != nil && r.spec.Elastic() && state.Policy.OnFailure == gang.Replace {
		claim.Spare = r.spare()
	}
}

// spare counts the seats above those that make up an elastic gang's minimum, vacant ones included.
func (r *run) spare() int {
	spare, needed := 0, r.spec.MinSize
	for rank, node := range r.rec.State.Seats.Nodes {
		switch {
		case node == "":
		case needed == 0:
			spare++
		case r.vacancy(rank) == nil:
			needed--
		}
	}
	return spare
}

func (r *run) releaseRoom() {
	r.rec.State.Seats, r.rec.State.Started = gang.Seats{}, time.Time{}
}

// expected lists the ranks that should have a pod now.
func (r *run) expected() []int {
	elastic := r.spec != nil && r.spec.Elastic()
	var ranks []int
	for rank := range r.rec.Size {
		absent := r.rec.State.Seats.Node(rank) == "" && (elastic || r.spec == nil)
		if !absent && !r.isDone(rank) && r.vacancy(rank) == nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// boundSeats are the pods of this attempt, in rank order.
func (r *run) boundSeats() []Seat {
	seats := make([]Seat, 0, len(r.current))
	for _, rank := range r.ranks() {
		m := r.current[rank]
		seats = append(seats, Seat{Member: m, Rank: rank, Node: m.Node})
	}
	return seats
}

// noteSeats records where members sit that joined after the start, or had to move during it.
func (r *run) noteSeats() {
	old := r.rec.State.Seats
	moved := func(s Seat) bool { return s.Fault == nil && s.Rank < r.rec.Size && old.Node(s.Rank) != s.Node }
	seats := slices.DeleteFunc(r.boundSeats(), func(s Seat) bool { return !moved(s) })
	if len(seats) == 0 {
		return
	}
	nodes, requests := make([]string, r.rec.Size), make([]place.Resources, r.rec.Size)
	for rank := range nodes {
		nodes[rank], requests[rank] = old.Node(rank), place.ResourcesOf(old.Requests(rank))
	}
	for _, s := range seats {
		nodes[s.Rank], requests[s.Rank] = s.Node, s.Demand.Resources
		// A newcomer's rank counts as vacant until it has started, which puts a limit on that.
		if r.rec.Phase == gang.Running && !s.Started && r.vacancy(s.Rank) == nil {
			r.rec.State.Vacancies = append(r.rec.State.Vacancies, gang.Vacancy{Rank: s.Rank, Since: r.Now})
		}
	}
	r.setSeats(packSeats(nodes, requests))
}

// unseat gives up the room of one rank.
func (r *run) unseat(rank int) {
	seats := r.rec.State.Seats
	if seats.Node(rank) != "" {
		seats.Nodes[rank] = ""
		r.setSeats(seats)
	}
}

func (r *run) setSeats(seats gang.Seats) {
	var total place.Resources
	for rank, node := range seats.Nodes {
		if node != "" {
			total = total.Add(place.ResourcesOf(seats.Requests(rank)))
		}
	}
	r.rec.State.Seats, r.rec.Demand = seats, total.List()
}

func seatsOf(size int, seats []Seat) gang.Seats {
	nodes, requests := make([]string, size), make([]place.Resources, size)
	for _, s := range seats {
		nodes[s.Rank], requests[s.Rank] = s.Node, s.Demand.Resources
	}
	return packSeats(nodes, requests)
}

func packSeats(nodes []string, requests []place.Resources) gang.Seats {
	seats := gang.Seats{Nodes: nodes}
	last := -1
	for rank, node := range nodes {
		if node != "" && (last < 0 || !requests[rank].Equal(requests[last])) {
			seats.Shapes = append(seats.Shapes, gang.SeatShape{From: rank, Requests: requests[rank].List()})
			last = rank
		}
	}
	return seats
}

package queue

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// Closures are the nodes that no gang may use beyond some time, the earliest first. That is zero for one that is unhealthy.
type Closures struct {
	Nodes []string
	From  []time.Time
}

// Add keeps the order, also among nodes that are added by name.
func (c *Closures) Add(node string, from time.Time) {
	i := sort.Search(len(c.From), func(i int) bool { return c.From[i].After(from) })
	c.Nodes, c.From = slices.Insert(c.Nodes, i, node), slices.Insert(c.From, i, from)
}

// open keeps a request off the nodes that close before its limit is up, if it starts at some time. A guess is not good enough for that.
func (p *pass) open(e *entry, r place.Request, start time.Time) place.Request {
	c, ends := p.Closures, after(start, e.MaxRuntime)
	n := sort.Search(len(c.From), func(i int) bool { return !ends.IsZero() && !c.From[i].Before(ends) })
	return r.Outside(c.Nodes[:n:n])
}

func closedTo(r place.Request) int {
	if len(r.Members) == 0 {
		return 0
	}
	return len(r.Members[0].Closed)
}

// reserveOpen is reserve on the nodes that will still be open when the gang's turn comes. Leaving some out can put that later, and so close more.
func (p *pass) reserveOpen(e *entry, r place.Request, head bool) *reservation {
	for {
		h := p.reserve(e, r, head)
		if h == nil {
			return nil
		}
		then := p.open(e, r, h.safe)
		if closedTo(then) <= closedTo(r) {
			return h
		}
		r = then
	}
}

// closedRemark is empty unless closed nodes are among those that a gang could use.
func (p *pass) closedRemark(r place.Request) string {
	if closedTo(r) == 0 {
		return ""
	}
	reach, unhealthy, due := p.emptyCluster().Reach(r.Outside(nil)), 0, 0
	for i, node := range r.Members[0].Closed {
		switch {
		case !reach.Has(node):
		case p.Closures.From[i].IsZero():
			unhealthy++
		default:
			due++
		}
	}
	var text string
	if unhealthy > 0 {
		text += fmt.Sprintf("; %s left out as unhealthy", gang.Plural(unhealthy, "node"))
	}
	if due > 0 {
		text += fmt.Sprintf("; %s left out for maintenance, unless max-runtime ends before that", gang.Plural(due, "node"))
	}
	return text
}

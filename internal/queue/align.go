package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/place"
)

// alignment steers GPU pods whose run time is known to the nodes that stay busy
// longest anyway. The other nodes then fall free whole, as multi-node gangs need them.
func (p *pass) alignment(e *entry) func(node string) int64 {
	if e.runtime() == 0 || !slices.ContainsFunc(e.Request.Members, func(m place.Member) bool { return m.Demand.Resources.Sum(p.GPUs) > 0 }) {
		return nil
	}
	if p.lastEnd == nil {
		p.lastEnd = map[string]time.Time{}
		for _, h := range slices.Concat(p.Holders, p.started) {
			p.noteEnd(h)
		}
	}
	return func(node string) int64 { return -int64(later(p.lastEnd[node], p.Now).Sub(p.Now)) }
}

func (p *pass) noteEnd(h *Holder) {
	if p.lastEnd == nil || h.Leaving {
		return
	}
	ends := p.stepOf(h).at
	for i := range h.Assignments {
		if s := &h.Assignments[i]; ends.After(p.lastEnd[s.Node]) && s.Demand.Resources.Sum(p.GPUs) > 0 {
			p.lastEnd[s.Node] = ends
		}
	}
}

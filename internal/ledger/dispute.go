package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

const (
	// maxRounds is how many plans in a row are made around kube-scheduler's refusals.
	maxRounds = 4
	// After that the gang rests, holding nothing, for a time that doubles from firstRest to longestRest.
	firstRest, longestRest = 500 * time.Millisecond, time.Minute
	refusalLimit           = 400
)

// dispute is what kube-scheduler has said against a gang's plans. It knows rules
// that the planner does not, but its answers also age, so they are forgotten at each rest.
type dispute struct {
	// refused has the nodes on which a member was planned in vain.
	refused map[types.UID][]string
	// only has the nodes that a member can use, where kube-scheduler listed them all.
	only map[types.UID][]string
	// listening makes the filter note such lists while the gang has no plan.
	listening bool
	// last names the latest refusal.
	last          string
	rounds, rests int
	until         time.Time
	setback       *gang.Backoff
}

func (d *dispute) resting() bool  { return time.Now().Before(d.until) }
func (d *dispute) informed() bool { return len(d.refused)+len(d.only) > 0 }

func (d *dispute) refuse(pod types.UID, node string) {
	if d.refused == nil {
		d.refused = map[types.UID][]string{}
	}
	d.refused[pod] = append(d.refused[pod], node)
}

func (d *dispute) confine(pod types.UID, nodes []string) {
	if d.only == nil {
		d.only = map[types.UID][]string{}
	}
	d.only[pod] = nodes
}

// inform adds what is known to a want's request.
func (d *dispute) inform(w *want) place.Request {
	request := w.request
	if d.informed() {
		request.Members = slices.Clone(request.Members)
		for i, s := range w.Seats {
			request.Members[i].Refused, request.Members[i].Only = d.refused[s.UID], d.only[s.UID]
		}
	}
	return request
}

// summary explains why no plan is left to try.
func (d *dispute) summary(shortfall string) string {
	if d.last == "" && d.setback != nil {
		return d.setback.Message
	}
	return d.last + "; on the nodes that it accepts, " + shortfall
}

// setBack makes a gang rest, and says why.
func (l *Ledger) setBack(e *entry, reason gang.Reason, message string) {
	rest := min(firstRest<<min(e.dispute.rests, 10), longestRest)
	e.wait, e.turn, e.dispute = nil, nil, dispute{
		rests: e.dispute.rests + 1, until: time.Now().Add(rest), setback: &gang.Backoff{Reason: reason, Message: message},
	}
	l.gangChanged(e)
	l.passAfter(rest)
	if reason == gang.ReasonSchedulerRefused && !time.Now().Before(e.probation.until) {
		l.putBackingOff(e)
	}
}

// probation follows a refusal by kube-scheduler. For a time that doubles with each,
// the gang may use room that is free, but neither reserves nor evicts for more.
type probation struct {
	refusals int
	until    time.Time
}

const firstProbation, longestProbation = 30 * time.Second, time.Hour

func (l *Ledger) putBackingOff(e *entry) {
	term := min(firstProbation<<min(e.probation.refusals, 10), longestProbation)
	e.probation = probation{e.probation.refusals + 1, time.Now().Add(term)}
	l.passAfter(term)
}

func (l *Ledger) passAfter(d time.Duration) {
	time.AfterFunc(d, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.roomChanged()
	})
}

// refusedByScheduler reports whether kube-scheduler's last word on a pod is its own, and not an echo of Muster's.
func refusedByScheduler(m *member.Member) bool {
	return m.Refusal != "" && !strings.Contains(m.Refusal, "Muster")
}

// diagnose says why a plan timed out. Alive reports that a scheduler has called lately.
func (p *plan) diagnose(alive bool) (gang.Reason, string) {
	if p.stage != lifecycle.Reserved {
		return gang.ReasonBindFailed, "the API server did not take the record or the Bindings"
	}
	absent := ""
	for _, s := range p.seats {
		m := p.entry.members[s.uid]
		switch {
		case s.ticket != nil:
		case refusedByScheduler(m) || (m.Refusal != "" && s.asked && !s.passed):
			return gang.ReasonSchedulerRefused, fmt.Sprintf("kube-scheduler found no node for pod %s: %s", m.Name, gang.PlainText(m.Refusal, refusalLimit))
		case absent == "":
			absent = m.Name
		}
	}
	if !p.noticed && !alive {
		return gang.ReasonNoScheduler, "the gang has room, but no scheduler with Muster's extender picked it up: run `muster check`"
	}
	return gang.ReasonSchedulerRefused, fmt.Sprintf("%d of %d pods reached the bind barrier; pod %s did not", p.waiting, len(p.seats), absent)
}

package ledger

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// Errand is what has to be written to a planned pod so that kube-scheduler takes it up.
type Errand struct {
	*member.Member
	// Nominate is the node to try first, or empty.
	Nominate string
	// Wake is a new value for gang.AnnotationWake, or empty if lifting the gate is enough.
	Wake string
}

// WakeToken is a value for gang.AnnotationWake that no pod has yet.
func WakeToken() string { return strconv.FormatInt(time.Now().UnixMicro(), 36) }

// Errands hands out a gang's errands, each once.
func (l *Ledger) Errands(key gang.Key) []Errand {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.gangs[key]
	if e == nil || e.plan == nil {
		return nil
	}
	var errands []Errand
	token := WakeToken()
	for _, s := range e.plan.seats {
		if !s.due {
			continue
		}
		errand := Errand{Member: e.members[s.uid]}
		// After an earlier plan the gate may be gone, although the cache still shows it.
		if e.released || !errand.Gated {
			errand.Wake = token
		}
		if s.nominate {
			errand.Nominate = s.node
		}
		errands, s.due = append(errands, errand), false
	}
	e.released = true
	return errands
}

// Redo hands an errand that failed out again.
func (l *Ledger) Redo(pod types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.seats[pod]; s != nil {
		s.due = true
	}
}

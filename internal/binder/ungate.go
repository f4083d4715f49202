package binder

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/member"
)

// Ungate is a planned member that has to be written to, so that kube-scheduler takes it up.
type Ungate struct {
	*member.Member
	// Nominate is the node to try first, or empty.
	Nominate string
}

// TakeUngates hands out the pending ungates, each once.
func (b *Binder) TakeUngates() (ungates []Ungate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.pods {
		if !p.ungate || b.ended() {
			continue
		}
		u := Ungate{Member: b.member(p)}
		if !b.isDue(p, u.Member) {
			continue
		}
		// A nomination that is left from an earlier plan would lead kube-scheduler astray.
		if p.nominate || u.Nominated != "" {
			u.Nominate = p.Node
		}
		if p.ungate = false; u.Name != "" && !u.Bound() {
			ungates = append(ungates, u)
		}
	}
	return ungates
}

// isDue holds back the write for a pod that kube-scheduler takes up by itself, unless that
// comes to refuse it. No gate is removed for a gang that may never be complete.
func (b *Binder) isDue(p *pod, m *member.Member) bool {
	return p.ungate && (!m.Untried || p.nominate) && (!m.Gated || !b.early)
}

// Owes reports whether an ungate is due for a pod as it now is.
func (b *Binder) Owes(m *member.Member) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.byUID[m.UID]
	return p != nil && m.Waits() && b.isDue(p, m)
}

// RetryUngate makes one that failed pending again.
func (b *Binder) RetryUngate(uid types.UID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.byUID[uid]; p != nil {
		p.ungate = true
	}
}

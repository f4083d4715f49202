package binder

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/volumes"
)

const (
	// backlogFactor bounds, in time-outs, how long a start waits while kube-scheduler is busy with other gangs.
	backlogFactor = 6
	// schedulerBackoff is the longest that kube-scheduler leaves a pod alone after an error, by default, or after a refusal while it is busy.
	schedulerBackoff = 10 * time.Second
	refusalLimit     = 400
)

// expire aborts a start that has stopped moving.
func (b *Binder) expire() {
	defer b.notify()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended() {
		return
	}
	if left := b.timeLeft(); left > 0 {
		b.timer.Reset(left)
		return
	}
	reason, message := b.diagnose()
	b.abort(Result{Err: ErrTimedOut, Reason: reason, Message: message})
}

func (b *Binder) timeLeft() time.Duration {
	timeout, idle := b.env.Timeout, b.env.Clock.Since(b.progressed)
	if b.lacksPods() {
		return earlyPatience - idle
	}
	if b.plan.Provisions && slices.ContainsFunc(b.pods, (*pod).isInPreBind) {
		timeout = max(timeout, volumes.Patience)
	}
	left, queued := timeout-idle, b.state == Binding
	for _, p := range b.pods {
		if p.asked || p.arrived {
			continue
		}
		m := b.member(p)
		stale := m.Refusal != "" && m.Refusal == p.stale
		if stale || isEcho(m) {
			left = timeout + schedulerBackoff - idle
		}
		queued = queued || stale || !isRefused(m)
	}
	// Giving the room of a gang that only waits its turn to the next would lengthen the backlog.
	if queued {
		left = max(left, min(b.env.Timeout-b.env.silence(), backlogFactor*timeout-idle))
	}
	return left
}

// isInPreBind reports that the pod has its node, and that kube-scheduler is readying its volumes and devices.
func (p *pod) isInPreBind() bool { return p.passed && p.call == nil }

// isEcho reports whether kube-scheduler's last word on a pod only repeats one of Muster's.
func isEcho(m *member.Member) bool { return strings.Contains(m.Refusal, "Muster") }

func isRefused(m *member.Member) bool { return m.Refusal != "" && !isEcho(m) }

func (b *Binder) diagnose() (gang.Reason, string) {
	if b.state != Filtering {
		return gang.ReasonBindFailed, "the API server did not take the record or the Bindings"
	}
	if i := slices.IndexFunc(b.pods, (*pod).isInPreBind); i >= 0 && b.plan.Provisions {
		return gang.ReasonVolumeProvisioning, fmt.Sprintf("the volumes of pod %s were not ready in time", b.member(b.pods[i]).Name)
	}
	absent := ""
	for _, p := range b.pods {
		switch m := b.member(p); {
		case p.call != nil:
		case isRefused(m) || (m.Refusal != "" && p.asked && !p.passed):
			return gang.ReasonSchedulerRefused, fmt.Sprintf("kube-scheduler found no node for pod %s: %s", m.Name, gang.PlainText(m.Refusal, refusalLimit))
		case absent == "":
			absent = m.Name
		}
	}
	noticed := slices.ContainsFunc(b.pods, func(p *pod) bool { return p.asked || p.arrived })
	if !noticed && b.env.silence() == b.env.Timeout {
		return gang.ReasonNoScheduler, "the gang has room, but no scheduler with Muster's extender picked it up: run `muster check`"
	}
	return gang.ReasonSchedulerRefused, fmt.Sprintf("%d of %d pods reached the bind barrier; pod %s did not", b.waiting, len(b.pods), absent)
}

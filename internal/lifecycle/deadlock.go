package lifecycle

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// ContentionRecheck is how often a gang that may be short of quota looks at its rivals.
const ContentionRecheck = 3 * time.Second

// Contender is a half-created gang.
type Contender struct {
	Record *gang.Record
	// Pod is any of its pods.
	Pod *corev1.Pod
}

// Rival names the gang that me should give way to, or is empty. Among the gangs
// that a quota keeps from assembling, all give way to one.
func Rival(me string, contenders []Contender, quotas []corev1.ResourceQuota) string {
	i := slices.IndexFunc(contenders, func(c Contender) bool { return c.Record.Gang == me })
	if i < 0 || !contenders[i].exceeds(quotas, 1, true) {
		return ""
	}
	// Giving way frees nothing of a quota that does not count this gang's pods.
	shared := slices.DeleteFunc(slices.Clone(quotas), func(q corev1.ResourceQuota) bool { return !covers(q.Spec, contenders[i].Pod) })
	blocked := slices.DeleteFunc(slices.Clone(contenders), func(c Contender) bool { return !c.exceeds(shared, 1, true) })
	first := map[bool]int{false: 1}
	winner := slices.MinFunc(blocked, func(a, b Contender) int {
		return cmp.Or(
			cmp.Compare(first[!a.exceeds(quotas, a.Record.Size, false)], first[!b.exceeds(quotas, b.Record.Size, false)]),
			cmp.Compare(first[!canYield(a.Record)], first[!canYield(b.Record)]),
			cmp.Compare(b.Record.State.Policy.Priority, a.Record.State.Policy.Priority),
			a.Record.State.Created.Compare(b.Record.State.Created),
			cmp.Compare(a.Record.Gang, b.Record.Gang),
		)
	})
	if winner.Record.Gang == me || winner.exceeds(quotas, winner.Record.Size, false) {
		return ""
	}
	return winner.Record.Gang
}

// exceeds reports whether so many pods would break a quota, beside its present use or alone.
func (c Contender) exceeds(quotas []corev1.ResourceQuota, pods int, besideUsed bool) bool {
	for _, quota := range quotas {
		if !covers(quota.Spec, c.Pod) {
			continue
		}
		for name, hard := range quota.Status.Hard {
			need := chargeOf(c.Pod, name)
			if need.IsZero() {
				continue
			}
			need.Mul(int64(pods))
			if besideUsed {
				need.Add(quota.Status.Used[name])
			}
			if need.Cmp(hard) > 0 {
				return true
			}
		}
	}
	return false
}

// canYield reports whether a gang's pods can be taken away for a while. Only a
// Job can be told to wait: bare pods would be lost, and a service's come straight back.
func canYield(rec *gang.Record) bool {
	owners := rec.State.Owners
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(o gang.OwnerRef) bool { return !workload.IsBatch(o) || o.Part != "" })
}

func (d *decider) giveWay() {
	d.waitIn(gang.Assembling, gang.ReasonGaveWay, "suspended until the gang %s has all its pods: the namespace's quota cannot hold both", d.Rival)
	d.rec.State.YieldsTo, d.rec.State.Since = d.Rival, d.Now
}

// waitForRival keeps the gang's Jobs suspended for as long as its rival is assembling.
func (d *decider) waitForRival() (waiting bool) {
	state := &d.rec.State
	if state.YieldsTo == "" {
		return false
	}
	if d.Rival != state.YieldsTo || !d.waitUntil(d.inPhase(d.ReplaceTimeout)) {
		state.YieldsTo, state.Since = "", d.Now
		return false
	}
	d.suspendJobs()
	return d.waitUntil(d.Now.Add(time.Second))
}

func (d *decider) suspendJobs() {
	for _, owner := range d.liveOwners() {
		if workload.IsBatch(owner.OwnerRef) && owner.Suspension == workload.NotSuspended && owner.Outcome == "" {
			d.out.Jobs.Suspend = append(d.out.Jobs.Suspend, owner)
		}
	}
}

package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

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

// chargeOf is what a pod counts for against one limit of a quota. In a template, a limit stands for its request.
func chargeOf(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourcePods || name == podObjects {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	limited, isLimit := strings.CutPrefix(string(name), "limits.")
	name = corev1.ResourceName(strings.TrimPrefix(limited, "requests."))
	if request, ok := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]; ok && !isLimit {
		return request
	}
	return resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[name]
}

// Part is so many pods like one.
type Part struct {
	Pod   *corev1.Pod
	Count int
}

// QuotaUse says how a namespace's quotas keep a gang's pods from being created.
type QuotaUse struct {
	// Held names one of which other pods hold so much that the gang cannot be whole, or is empty.
	Held string
	// CountsEndedPods reports that one is used up which also counts the pods that are kept for their logs.
	CountsEndedPods bool
}

// UseOf looks at the quotas of a gang's namespace, in which some other pods run.
func UseOf(gang []Part, others []*corev1.Pod, quotas []corev1.ResourceQuota) QuotaUse {
	return QuotaUse{Held: heldQuota(gang, others, quotas), CountsEndedPods: slices.ContainsFunc(quotas, func(q corev1.ResourceQuota) bool {
		hard, limited := q.Status.Hard[podObjects]
		return limited && hard.Cmp(q.Status.Used[podObjects]) <= 0
	})}
}

const podObjects corev1.ResourceName = "count/pods"

// heldQuota names a quota that has no room for a gang beside some other pods, or is empty.
// It adds those up itself: the quota's status goes on counting the gang's own old pods for a while.
func heldQuota(gang []Part, others []*corev1.Pod, quotas []corev1.ResourceQuota) string {
	for _, quota := range quotas {
		for name, hard := range quota.Status.Hard {
			var own, held resource.Quantity
			add := func(sum *resource.Quantity, part Part) {
				if covers(quota.Spec, part.Pod) {
					charge := chargeOf(part.Pod, name)
					charge.Mul(int64(part.Count))
					sum.Add(charge)
				}
			}
			for _, part := range gang {
				add(&own, part)
			}
			if own.IsZero() {
				continue
			}
			for _, pod := range others {
				add(&held, Part{pod, 1})
			}
			if own.Add(held); !held.IsZero() && own.Cmp(hard) > 0 {
				return quota.Name
			}
		}
	}
	return ""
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

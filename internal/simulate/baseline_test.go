//go:build bench

package simulate_test

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/simulate"
)

// textbook is a scheduler that shares no code with Muster. Its nodes have 8 GPUs.
type textbook struct {
	limits           limits
	free             []int
	now              time.Time
	waiting, running []*simulate.Run
}

// baseline goes through the jobs in their order of arrival. With nothing declared it starts whatever fits.
// With limits it reserves for the first that does not, and starts others only if they cannot delay that one.
func baseline(jobs []simulate.Job, nodes int, l limits) []simulate.Run {
	b, runs := &textbook{limits: l, free: slices.Repeat([]int{8}, nodes)}, make([]simulate.Run, len(jobs))
	end := func(r *simulate.Run) time.Time { return r.Turns[0].End }
	for next := 0; next < len(jobs) || len(b.waiting) > 0; b.schedule() {
		slices.SortStableFunc(b.running, func(x, y *simulate.Run) int { return end(x).Compare(end(y)) })
		if next == len(jobs) || len(b.running) > 0 && !end(b.running[0]).After(time.Unix(0, 0).Add(jobs[next].Submitted)) {
			give(b.free, b.running[0].Turns[0].Pods, 1)
			b.now, b.running = end(b.running[0]), b.running[1:]
			continue
		}
		if runs[next].Job, b.now = jobs[next], time.Unix(0, 0).Add(jobs[next].Submitted); jobs[next].GPUs <= 8*nodes {
			b.waiting = append(b.waiting, &runs[next])
		}
		next++
	}
	return runs
}

func give(free []int, pods []simulate.Pod, sign int) {
	for _, pod := range pods {
		free[pod.Node] += sign * pod.GPUs
	}
}

// fit puts each pod on the fullest node that has room. It is nil if one has none.
func fit(free []int, gpus int) (pods []simulate.Pod) {
	defer func() { give(free, pods, 1) }()
	for left := gpus; left > 0 || len(pods) == 0; left -= 8 {
		pod := simulate.Pod{Node: -1, GPUs: min(left, 8)}
		for node, n := range free {
			if n >= pod.GPUs && (pod.Node < 0 || n < free[pod.Node]) {
				pod.Node = node
			}
		}
		if pod.Node < 0 {
			give(free, pods, 1)
			return nil
		}
		free[pod.Node], pods = free[pod.Node]-pod.GPUs, append(pods, pod)
	}
	return pods
}

func (b *textbook) limit(r *simulate.Run) time.Duration {
	if b.limits == twice {
		return 2 * r.Duration
	}
	return max(r.Limit, r.Duration)
}

// shadow is the first time at which the limits leave room for a job, and what is then free.
func (b *textbook) shadow(head *simulate.Run) (at time.Time, free []int) {
	latest := func(r *simulate.Run) time.Time { return r.Turns[0].Start.Add(b.limit(r)) }
	free = slices.Clone(b.free)
	for _, r := range slices.SortedStableFunc(slices.Values(b.running), func(x, y *simulate.Run) int { return latest(x).Compare(latest(y)) }) {
		if give(free, r.Turns[0].Pods, 1); fit(free, head.GPUs) != nil {
			return latest(r), free
		}
	}
	return at, free
}

func (b *textbook) schedule() {
	var head *simulate.Run
	var at time.Time
	var then []int
	b.waiting = slices.DeleteFunc(b.waiting, func(r *simulate.Run) bool {
		pods := fit(b.free, r.GPUs)
		if pods == nil {
			if head == nil && b.limits != none {
				head = r
				at, then = b.shadow(r)
			}
			return false
		}
		if head != nil && b.now.Add(b.limit(r)).After(at) {
			if give(then, pods, -1); fit(then, head.GPUs) == nil {
				give(then, pods, 1)
				return false
			}
		}
		give(b.free, pods, -1)
		r.Turns, b.running = []simulate.Turn{{Start: b.now, End: b.now.Add(r.Duration), Pods: pods}}, append(b.running, r)
		return true
	})
}

package health

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// halfLife is also how long one proof, or two unrelated failures, keep a node Blamed.
	halfLife = 48 * time.Hour
	// Blamed is the score from which a node is avoided.
	Blamed = 0.5
	// forgotten is the age of a mark that no longer matters.
	forgotten          = 4 * halfLife
	perNode, maxMarked = 8, 500
)

// Mark says that a run failed first on a node.
type Mark struct {
	// Work is the same for gangs that are alike. Like Run, it is a digest.
	Work string    `json:"work"`
	Run  string    `json:"run"`
	At   time.Time `json:"at"`
	// Proved reports that the run has since done well without the node, and Doubted that it has failed on another too.
	Proved  bool `json:"proved,omitempty"`
	Doubted bool `json:"doubted,omitempty"`
}

// Blame has the marks of each node, the oldest first.
type Blame map[string][]Mark

// Failed notes the node of a run's first failure in an attempt.
func (b Blame) Failed(node, work, run string, now time.Time) {
	mark := Mark{Work: work, Run: run, At: now.Round(time.Second)}
	for other, marks := range b {
		for i := range marks {
			if marks[i].Run == run && other != node {
				marks[i].Proved, marks[i].Doubted, mark.Doubted = false, true, true
			}
		}
	}
	marks := append(slices.DeleteFunc(b[node], func(m Mark) bool { return m.Run == run }), mark)
	b[node] = marks[max(len(marks)-perNode, 0):]
	if len(b) > maxMarked {
		last := func(node string) time.Time { return b[node][len(b[node])-1].At }
		delete(b, slices.MinFunc(slices.Collect(maps.Keys(b)), func(x, y string) int { return cmp.Or(last(x).Compare(last(y)), cmp.Compare(x, y)) }))
	}
}

// RanWell proves the marks that a run has left on other nodes than those that it did well on, and clears these of mere suspicion.
func (b Blame) RanWell(run string, nodes sets.Set[string]) {
	for node, marks := range b {
		if nodes.Has(node) {
			b.drop(node, func(m Mark) bool { return m.Run == run || !m.Proved })
			continue
		}
		for i := range marks {
			marks[i].Proved = marks[i].Proved || marks[i].Run == run && !marks[i].Doubted
		}
	}
}

func (b Blame) drop(node string, gone func(Mark) bool) {
	if b[node] = slices.DeleteFunc(b[node], gone); len(b[node]) == 0 {
		delete(b, node)
	}
}

// Scores forgets old marks, and has the nodes with any blame. A proof counts 1. A failure
// that is not doubted counts a half, once for each kind of work, if there are several kinds.
func (b Blame) Scores(now time.Time) map[string]float64 {
	scores := map[string]float64{}
	for node := range b {
		b.drop(node, func(m Mark) bool { return now.Sub(m.At) > forgotten })
		suspicions := map[string]float64{}
		for _, m := range b[node] {
			if weight := math.Exp2(-float64(max(now.Sub(m.At), 0)) / float64(halfLife)); m.Proved {
				scores[node] += weight
			} else if !m.Doubted {
				suspicions[m.Work] = weight / 2
			}
		}
		for _, weight := range suspicions {
			if len(suspicions) > 1 {
				scores[node] += weight
			}
		}
	}
	return scores
}

// Clone shares nothing.
func (b Blame) Clone() Blame {
	clone := make(Blame, len(b))
	for node, marks := range b {
		if len(marks) > 0 {
			clone[node] = slices.Clone(marks)
		}
	}
	return clone
}

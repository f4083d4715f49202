//go:build bench

package simulate_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/simulate"
)

func trace(t *testing.T, name string) []simulate.Job {
	t.Helper()
	file, err := os.Open("../../../shared/traces/" + name + ".csv")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the traces are not part of the repository: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	read, err := simulate.ReadTrace(file)
	if err != nil {
		t.Fatal(err)
	}
	return read.Jobs
}

// limits are what the jobs declare: nothing, what the trace says, or twice their duration.
type limits int

const (
	none limits = iota
	users
	twice
)

func (l limits) String() string {
	return []string{"nothing declared", "users' limits", "twice the duration"}[l]
}

func (l limits) options(nodes int) simulate.Options {
	o := options(nodes, map[limits]float64{twice: 2}[l])
	o.IgnoreLimits = l == none
	return o
}

func figures(s simulate.Summary) string {
	return fmt.Sprintf("%.2f %.2f %.0f", s.Mean, s.MultiNodeMeanWaitHours, s.Max)
}

// TestFigures pins the waits that docs/performance.md gives: the mean, the multi-node mean and the longest.
func TestFigures(t *testing.T) {
	for _, tc := range []struct {
		trace            string
		nodes            int
		limits           limits
		muster, baseline string
	}{
		{"lonestar6", 72, none, "5.22 2.75 140", "3.97 12.00 707"},
		{"lonestar6", 72, users, "4.73 2.50 136", "6.43 7.36 68"},
		{"cluster02", 20, none, "3.24 7.93 128", "1.92 12.60 144"},
		{"cluster02", 20, twice, "1.01 4.11 75", "2.47 6.09 69"},
		{"cluster04", 80, none, "0.93 1.33 38", "0.75 2.44 27"},
		{"cluster04", 80, twice, "0.55 1.22 40", "0.83 1.98 22"},
	} {
		jobs, o := trace(t, tc.trace), tc.limits.options(tc.nodes)
		if got := figures(simulate.Summarise(replay(t, jobs, o), o)); got != tc.muster {
			t.Errorf("%s, %s: got %s, want %s", tc.trace, tc.limits, got, tc.muster)
		}
		if got := figures(simulate.Summarise(baseline(jobs, tc.nodes, tc.limits), o)); got != tc.baseline {
			t.Errorf("the baseline of %s, %s: got %s, want %s", tc.trace, tc.limits, got, tc.baseline)
		}
	}
}

// TestGuessesPayOnOtherClusters compares with a replay in which the jobs have no users, so that nothing is learned.
func TestGuessesPayOnOtherClusters(t *testing.T) {
	for _, limits := range []limits{none, users} {
		sizes, all, multiNode := []int{68, 76, 80, 88}, 1.0, 1.0
		for i, nodes := range sizes {
			jobs, o := perturb(trace(t, "lonestar6"), uint64(i)), limits.options(nodes)
			ours, theirs := simulate.Summarise(replay(t, jobs, o), o), simulate.Summarise(baseline(jobs, nodes, limits), o)
			for i := range jobs {
				jobs[i].User = ""
			}
			blind := simulate.Summarise(replay(t, jobs, o), o)
			t.Logf("%d nodes, %s: %s; without guesses %s; the baseline %s", nodes, limits, figures(ours), figures(blind), figures(theirs))
			all *= math.Pow(ours.Mean/blind.Mean, 1/float64(len(sizes)))
			multiNode *= math.Pow(ours.MultiNodeMeanWaitHours/blind.MultiNodeMeanWaitHours, 1/float64(len(sizes)))
		}
		if t.Logf("%s, geometric means of the ratios: all %.2f, multi-node %.2f", limits, all, multiNode); all >= 1 {
			t.Errorf("with %s, guesses do not pay", limits)
		}
	}
}

// perturb scales each duration by a log-normal factor of mean 1, and moves each submission by about an hour.
func perturb(jobs []simulate.Job, seed uint64) []simulate.Job {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range jobs {
		jobs[i].Duration = time.Duration(float64(jobs[i].Duration) * math.Exp(0.3*random.NormFloat64()-0.045))
		jobs[i].Submitted += time.Duration((10 + random.NormFloat64()) * float64(time.Hour))
	}
	slices.SortStableFunc(jobs, func(a, b simulate.Job) int { return cmp.Compare(a.Submitted, b.Submitted) })
	return jobs
}

// TestOrderPaysOnOtherClusters compares the default order with first come,
// first served, on perturbed traces and other sizes of cluster.
func TestOrderPaysOnOtherClusters(t *testing.T) {
	cases := []struct {
		trace string
		nodes int
	}{{"cluster02", 16}, {"cluster02", 22}, {"cluster02", 28}, {"cluster04", 70}, {"cluster04", 84}, {"cluster04", 96}}
	for _, declare := range []float64{2, 0} {
		all, multiNode := 1.0, 1.0
		for i, tc := range cases {
			jobs, o := perturb(trace(t, tc.trace), uint64(i)), options(tc.nodes, declare)
			ours := simulate.Summarise(replay(t, jobs, o), o)
			o.Queue.MaxDeferral = 0
			fifo := simulate.Summarise(replay(t, jobs, o), o)
			t.Logf("%s on %d nodes, declaring %v: all %.2f against %.2f, multi-node %.2f against %.2f", tc.trace, tc.nodes, declare,
				ours.Mean, fifo.Mean, ours.MultiNodeMeanWaitHours, fifo.MultiNodeMeanWaitHours)
			all *= math.Pow(ours.Mean/fifo.Mean, 1/float64(len(cases)))
			multiNode *= math.Pow(ours.MultiNodeMeanWaitHours/fifo.MultiNodeMeanWaitHours, 1/float64(len(cases)))
		}
		t.Logf("declaring %v, geometric means of the ratios: all %.2f, multi-node %.2f", declare, all, multiNode)
		if all >= 1 || multiNode >= 1 {
			t.Errorf("declaring %v, the default order does not pay", declare)
		}
	}
}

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
	jobs, err := simulate.ReadTrace(file)
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

// TestFigures pins the waits that docs/performance.md gives: mean, multi-node mean and multi-node maximum.
func TestFigures(t *testing.T) {
	for _, tc := range []struct {
		trace   string
		nodes   int
		declare float64
		want    string
	}{
		{"cluster02", 20, 2, "1.01 4.11 38.2"},
		{"cluster04", 80, 2, "0.55 1.22 21.9"},
		{"cluster02", 20, 0, "3.24 7.93 69.5"},
		{"cluster04", 80, 0, "0.93 1.33 23.1"},
	} {
		o := options(tc.nodes, tc.declare)
		s := simulate.Summarise(replay(t, trace(t, tc.trace), o), o)
		if got := fmt.Sprintf("%.2f %.2f %.1f", s.Mean, s.MultiNodeMeanWaitHours, s.MultiNodeMaxWaitHours); got != tc.want {
			t.Errorf("%s, declaring %v: got %s, want %s", tc.trace, tc.declare, got, tc.want)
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

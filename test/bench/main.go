// Bench puts the same work through Muster and through Kubernetes' own gang
// scheduling, alternately and on a control plane each, and compares them.
// With -baseline the peer is another build of Muster. With -costs it measures what Muster itself uses instead.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/test/cluster"
)

type settings struct {
	nodes, pairs, replicas int
	only                   string
	out                    string
	costs                  bool
	profiles               string
	baseline               string
	kubernetes             string
}

func main() {
	var s settings
	flag.IntVar(&s.nodes, "nodes", 5000, "nodes in the cluster")
	flag.IntVar(&s.pairs, "pairs", 3, "runs of each system; the ratios are the medians over the pairs")
	flag.IntVar(&s.replicas, "replicas", 1, "replicas of Muster; those beyond the first only stand by")
	flag.StringVar(&s.only, "only", "", "trials to run, comma-separated (default all)")
	flag.StringVar(&s.out, "o", "bin/bench.json", "file for the ratios")
	flag.BoolVar(&s.costs, "costs", false, "measure Muster's latency, writes, memory and idle CPU instead")
	flag.StringVar(&s.profiles, "profiles", "", "directory for a CPU profile of each server in each trial")
	flag.StringVar(&s.baseline, "baseline", "", "a muster binary or a git revision to compare with, in place of Kubernetes' own gangs")
	flag.StringVar(&s.kubernetes, "kubernetes", "1.37", "version of the control plane; Kubernetes' own gangs need 1.37")
	flag.Parse()
	cluster.Silence()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	run := compare
	if s.costs {
		run = measureCosts
	}
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// pair is one trial's result with Muster and with its peer.
type pair struct{ muster, peer float64 }

func compare(ctx context.Context, s settings) error {
	chosen := slices.DeleteFunc(trials(), func(t trial) bool { return s.only != "" && !slices.Contains(strings.Split(s.only, ","), t.name) })
	if len(chosen) == 0 || s.pairs < 1 {
		return errors.New("-only names no trial, or -pairs is below 1")
	}
	if least := nodesFor(chosen); s.nodes < least {
		return fmt.Errorf("these trials need at least %d nodes, and -nodes is %d", least, s.nodes)
	}
	peer, err := peerOf(ctx, s.baseline)
	if err != nil {
		return err
	}
	results := map[string][]pair{}
	for round := range s.pairs {
		for _, limited := range []bool{false, true} {
			batch := slices.DeleteFunc(slices.Clone(chosen), func(t trial) bool { return t.stockLimits != limited })
			if len(batch) == 0 {
				continue
			}
			// Whichever goes first finds the machine in another state, so they take turns.
			pairs, err := runBatch(ctx, s, batch, peer, round%2 == 0)
			if err != nil {
				return err
			}
			for i, t := range batch {
				results[t.name] = append(results[t.name], pairs[i])
			}
		}
	}
	return report(s, peer, chosen, results)
}

// runBatch keeps both clusters up, so that the halves of a pair are seconds apart. One rests while the other works.
func runBatch(ctx context.Context, s settings, batch []trial, peer system, musterFirst bool) (pairs []pair, err error) {
	var rigs []*rig
	defer func() {
		for _, r := range rigs {
			err = errors.Join(err, r.Stop())
		}
	}()
	systems := []system{peer, checkout}
	if musterFirst {
		slices.Reverse(systems)
	}
	for _, system := range systems {
		r, err := newRig(ctx, s, system, batch[0].stockLimits)
		if err != nil {
			return nil, err
		}
		rigs = append(rigs, r)
	}
	for _, t := range batch {
		var p pair
		for _, r := range rigs {
			figure := &p.peer
			if r.system == checkout {
				figure = &p.muster
			}
			if *figure, err = r.measure(ctx, t, s.profiles); err != nil {
				return nil, fmt.Errorf("%s with %s: %w", t.name, r, err)
			}
		}
		pairs = append(pairs, p)
	}
	return pairs, nil
}

// measure leaves the cluster at rest.
func (r *rig) measure(ctx context.Context, t trial, profiles string) (float64, error) {
	if err := r.enter(ctx, t.name); err != nil {
		return 0, err
	}
	cpu := r.cpuTimes()
	profiled := r.profile(ctx, profiles, t.name)
	figure, err := t.run(ctx, r)
	if err = errors.Join(err, profiled()); err != nil {
		return 0, err
	}
	r.settle()
	fmt.Printf("%-14s %-10s %7.1f %-6s  CPU: %s\n", t.name, r, figure, t.unit, r.cpuTimes().since(cpu))
	return figure, nil
}

func report(s settings, peer system, chosen []trial, results map[string][]pair) error {
	fmt.Printf("\n%d nodes, medians of %d pairs\n%-46s %8s %11s %6s\n", s.nodes, s.pairs, "", checkout.name, peer.name, "ratio")
	ratios := map[string]float64{}
	for _, t := range chosen {
		of := func(figure func(pair) float64) float64 {
			var values []float64
			for _, p := range results[t.name] {
				values = append(values, figure(p))
			}
			return median(values)
		}
		ratios[t.name] = of(func(p pair) float64 { return p.muster / p.peer })
		fmt.Printf("%-46s %8.1f %11.1f %6.2f\n", t.title+", "+t.unit,
			of(func(p pair) float64 { return p.muster }), of(func(p pair) float64 { return p.peer }), ratios[t.name])
	}
	text, err := json.MarshalIndent(ratios, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(s.out), 0o755), os.WriteFile(s.out, append(text, '\n'), 0o644))
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

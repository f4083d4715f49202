package main

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/test/cluster/process"
)

func environment(rank, size string, port int) func(string) string {
	return func(name string) string {
		return map[string]string{"RANK": rank, "WORLD_SIZE": size, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": fmt.Sprint(port)}[name]
	}
}

func TestEveryRankGetsTheSum(t *testing.T) {
	var port int
	if err := process.FreePorts(&port); err != nil {
		t.Fatal(err)
	}
	var ranks errgroup.Group
	for rank := range 4 {
		ranks.Go(func() error {
			g, err := join(environment(fmt.Sprint(rank), "4", port))
			if err != nil {
				return err
			}
			sum, err := g.allReduce(1 << rank)
			if err == nil && sum != 0b1111 {
				err = fmt.Errorf("rank %d got %04b", rank, sum)
			}
			return err
		})
	}
	if err := ranks.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestBadEnvironmentIsNamed(t *testing.T) {
	for rank, want := range map[string]string{"": "RANK is not set", "4": `RANK "4" is no rank`, "x": `RANK "x" is no rank`} {
		if _, err := join(environment(rank, "4", 1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("RANK=%s: got %v, want %q", rank, err, want)
		}
	}
}

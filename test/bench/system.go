package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/test/cluster/binaries"
)

// system is what schedules the gangs of one cluster.
type system struct {
	name string
	// native is Kubernetes' own gang scheduling, with no Muster.
	native bool
	// binary is a build of Muster other than this checkout's.
	binary string
}

var checkout = system{name: "Muster"}

// peerOf gives the system that this checkout is compared with. A baseline is a file, or else a git revision.
func peerOf(ctx context.Context, baseline string) (peer system, err error) {
	if baseline == "" {
		return system{name: "Kubernetes", native: true}, nil
	}
	peer.name = "Baseline"
	if file, statErr := os.Stat(baseline); statErr == nil && file.Mode().IsRegular() {
		peer.binary, err = filepath.Abs(baseline)
	} else if peer.binary, err = binaries.BuildRevision(ctx, baseline, "./cmd/muster", os.Stderr); err != nil {
		err = fmt.Errorf("-baseline %q is not a file, and cannot be built as a revision: %w", baseline, err)
	}
	return peer, err
}

// Package kubeversion says which kube-scheduler suits a cluster.
package kubeversion

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"
	apimachinery "k8s.io/apimachinery/pkg/version"
)

// firstSafePatch is by minor version. Earlier patch releases can allocate one DRA device twice:
// 1.34 and 1.35 when they schedule fast, and 1.36 where shared devices are partitions. The chart has the same list.
var firstSafePatch = map[uint]uint{34: 4, 35: 1, 36: 2}

// Safe is a version itself, or the first patch release after it that allocates no device twice.
func Safe(v *version.Version) *version.Version {
	return version.MajorMinor(v.Major(), v.Minor()).WithPatch(max(v.Patch(), firstSafePatch[v.Minor()]))
}

// Served is the version whose API a cluster has. While it emulates an earlier one, that is its first patch release.
func Served(info *apimachinery.Info) (served *version.Version, emulated bool, err error) {
	binary, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return nil, false, fmt.Errorf("the cluster's version: %w", err)
	}
	if minor, err := strconv.ParseUint(info.EmulationMinor, 10, 16); err == nil && uint(minor) < binary.Minor() {
		return version.MajorMinor(binary.Major(), uint(minor)).WithPatch(0), true, nil
	}
	return binary, false, nil
}

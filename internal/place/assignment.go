package place

import (
	"cmp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Assignment says where a pod is or will be, and what it takes there.
type Assignment struct {
	// Rank means nothing for a pod that is in no gang.
	Rank   int
	Node   string
	Demand Demand
	// Pod is empty for room that no pod has: it is reserved, or retained for a rank whose pod has gone.
	Pod types.UID
}

// ByRank orders assignments from the lowest rank.
func ByRank(a, b Assignment) int { return cmp.Compare(a.Rank, b.Rank) }

const latePrefix = "late/"

// LatePod stands in a plan for the pod of a rank that will be made only after the others have started.
func LatePod(rank int) types.UID { return types.UID(latePrefix + strconv.Itoa(rank)) }

// IsLate reports whether the pod is a LatePod.
func (a Assignment) IsLate() bool { return strings.HasPrefix(string(a.Pod), latePrefix) }

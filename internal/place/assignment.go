package place

import (
	"cmp"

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

package teams

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// maxAccounts bounds a Usage. Those that have used the least are forgotten first.
const maxAccounts = 2 * maxTeams

// Usage is the GPU-hours that each team has had, halved with every half-life since.
type Usage struct {
	At    time.Time          `json:"at,omitzero"`
	Hours map[string]float64 `json:"gpuHours,omitempty"`
}

// Advance charges each team for holding some GPUs ever since the last call.
func (u *Usage) Advance(now time.Time, held map[string]int64, halfLife time.Duration) {
	const negligible = 1e-6
	elapsed := max(now.Sub(cmp.Or(u.At, now)), 0)
	kept, hours := math.Exp2(-float64(elapsed)/float64(halfLife)), make(map[string]float64, len(u.Hours))
	for team, old := range u.Hours {
		hours[team] = old * kept
	}
	for team, gpus := range held {
		hours[team] += float64(gpus) * meanLife(halfLife) * (1 - kept)
	}
	least := negligible
	if len(hours) > maxAccounts {
		least = max(least, slices.Sorted(maps.Values(hours))[len(hours)-maxAccounts-1])
	}
	maps.DeleteFunc(hours, func(_ string, h float64) bool { return h <= least })
	u.At, u.Hours = now, hours
}

// Means is, for each team, the GPUs that it would have had to hold all along to have its usage.
func (u *Usage) Means(halfLife time.Duration) map[string]float64 {
	if len(u.Hours) == 0 {
		return nil
	}
	means := make(map[string]float64, len(u.Hours))
	for team, hours := range u.Hours {
		means[team] = hours / meanLife(halfLife)
	}
	return means
}

// meanLife is the usage, in hours, that holding one GPU for ever comes to.
func meanLife(halfLife time.Duration) float64 { return halfLife.Hours() / math.Ln2 }

// Package heap measures memory, for tests of any package.
package heap

import "runtime"

// Live is the bytes in use. It collects twice, as a sync.Pool keeps its objects through one collection.
func Live() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

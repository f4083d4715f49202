//go:build !race

package binaries

// Race reports whether this program has the race detector.
const Race = false

package queue

// Knobs is temporary.
var Knobs = map[string]float64{}

// X is temporary.
func X(k string, d float64) float64 {
	if v, ok := Knobs[k]; ok {
		return v
	}
	return d
}

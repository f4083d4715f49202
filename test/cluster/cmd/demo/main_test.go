package main

import (
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for part, want := range map[string]int{"on host node-": 12, "crashing, as told to": 1, "the sum is 30": 8, "Succeeded": 2} {
		if got := strings.Count(out.String(), part); got != want {
			t.Errorf("%q appears %d times, want %d:\n%s", part, got, want, &out)
		}
	}
}

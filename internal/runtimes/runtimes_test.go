package runtimes_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/runtimes"
	"github.com/muster/muster/internal/versioned"
)

var (
	train = runtimes.Like("a", "train-7f9c2", "registry:5000/torch:v1", 2, 8)
	eval  = runtimes.Like("a", "eval", "registry:5000/torch:v1", 2, 8)
)

func TestGuessesComeFromTheClosestLikeness(t *testing.T) {
	var h runtimes.History
	for _, hours := range []time.Duration{99, 8, 9, 10, 11, 12} {
		h.Add(train, hours*time.Hour, 0)
	}
	h.Add(eval, time.Second, 0)
	h.Add(runtimes.Like("a", "debug", "other", 1, 1), 2*time.Hour, 0)
	stored, err := runtimes.Decode(h.Encode())
	if err != nil || stored.Version() != h.Version() {
		t.Fatal(err, stored.Version())
	}
	for like, want := range map[runtimes.Likeness]queue.Guess{
		runtimes.Like("a", "train-29031440", "registry:5000/torch@sha256:0", 2, 8): {Runtime: 10 * time.Hour},
		eval:                                 {Runtime: time.Minute},
		runtimes.Like("a", "new", "x", 1, 1): {Runtime: 2 * time.Hour},
		runtimes.Like("a", "new", "x", 4, 8): {Runtime: (35*time.Hour + time.Second) / 5},
		runtimes.Like("b", "train-7f9c2", "registry:5000/torch:v1", 2, 8): {Newcomer: true},
	} {
		if got := stored.Guess(like); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestOneLongRunUndoesAHistoryOfShortOnes(t *testing.T) {
	var h runtimes.History
	for range 1000 {
		h.Add(train, time.Second, 0)
	}
	if h.Add(train, 50*time.Hour, 0); h.Guess(train).Runtime < 10*time.Hour {
		t.Errorf("got %+v", h.Guess(train))
	}
}

func TestTightLimitsAreNotSecondGuessed(t *testing.T) {
	var h runtimes.History
	if h.Add(train, time.Hour, 2*time.Hour); h.Guess(train) != (queue.Guess{}) {
		t.Errorf("got %+v", h.Guess(train))
	}
	if h.Add(train, time.Hour, 48*time.Hour); h.Guess(train).Runtime != time.Hour {
		t.Errorf("got %+v", h.Guess(train))
	}
}

func TestTheHistoryIsBoundedAndNoTenantCrowdsOutAnother(t *testing.T) {
	var h runtimes.History
	h.Add(train, time.Hour, 0)
	for i := range 4000 {
		h.Add(runtimes.Like("flood", "x", "x", i, 1), 87600*time.Hour, 0)
	}
	if h.Guess(train).Runtime != time.Hour {
		t.Errorf("got %+v", h.Guess(train))
	}
	for i := range 1800 {
		for range 5 {
			h.Add(runtimes.Like(fmt.Sprint(i), "x", "x", 1, 1), 87600*time.Hour, 0)
		}
	}
	if size := len(h.Encode()); size > 512<<10 || !h.Guess(train).Newcomer {
		t.Errorf("it takes %d bytes, and guesses %+v", size, h.Guess(train))
	}
}

func TestDecodeTellsALaterFormatFromDamage(t *testing.T) {
	for text, newer := range map[string]bool{`{"version": 2, "namespaces": []}`: true, `{"namespaces": [`: false} {
		if _, err := runtimes.Decode(text); err == nil || errors.Is(err, versioned.ErrNewer) != newer {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

package queue_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
)

func asking(waits []queue.Wait) (positions []int) {
	for _, wait := range waits {
		if wait.AsksForNodes {
			positions = append(positions, wait.Position)
		}
	}
	return positions
}

func TestFewGangsAskForNodesUntilSomeCome(t *testing.T) {
	w := fullWorld()
	w.MaxDeferral = 0
	for i := range 100 {
		w.submit(queue.ID(fmt.Sprintf("g%03d", i)), 0, 16, 1)
	}
	inPool(w.submit("other", 0, 16, 1), "empty")
	waits := w.pass().Waits
	if got := asking(waits); !slices.Equal(got, []int{1, 2, 3, 101}) {
		t.Errorf("on a cluster that does not grow: %v", got)
	}
	if front, behind := waits[gang.Front-1], waits[gang.Front]; front.Reason != gang.ReasonNoRoom || behind.Reason != gang.ReasonBehindOthers || waits[100].Reason != gang.ReasonNeverFits {
		t.Errorf("the reasons are %s, %s and %s", front.Reason, behind.Reason, waits[100].Reason)
	}

	grown := w.snapshot()
	grown.NewNodes = 4
	if got := asking(queue.Pass(w.Config, grown).Waits); !slices.Equal(got, []int{1, 2, 3, 4, 5, 101}) {
		t.Errorf("after four new nodes: %v", got)
	}

	w.cap(t, "*:nvidia.com/gpu=32")
	if got := asking(w.pass().Waits); !slices.Equal(got, []int{1}) {
		t.Errorf("under a cap: %v", got)
	}
}

package lifecycle

import (
	"time"

	"github.com/muster/muster/internal/gang"
)

// inWindow reports whether the gang may run now, and until when that holds. It
// asks only about the present, so a stop that nobody was there to see still takes effect.
func (r *run) inWindow() (open bool, until time.Time) {
	if r.spec == nil || r.spec.Window == nil {
		return true, time.Time{}
	}
	open, until = r.spec.Window.At(r.Now)
	r.againAt(until)
	return open, until
}

func (r *run) outsideWindow() bool {
	open, next := r.inWindow()
	if !open {
		r.hold(gang.Queued, gang.ReasonOutsideWindow, "the next window starts at %s", next.UTC().Format(time.RFC3339))
		r.rec.NextStart = next
	}
	return !open
}

func (r *run) windowCloses() bool {
	open, next := r.inWindow()
	if !open {
		r.takeDown(gang.ReasonWindowClosed, "the window closed; the next starts at "+next.UTC().Format(time.RFC3339), false)
	}
	return !open
}

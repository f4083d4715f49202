package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
)

// transitions has the phases that may follow each phase of a run. docs/design.md draws them.
var transitions = map[gang.Phase][]gang.Phase{
	gang.Assembling: {gang.Invalid, gang.Queued, gang.Starting, gang.Succeeded, gang.Failed},
	gang.Invalid:    {gang.Assembling, gang.Queued, gang.Starting, gang.Succeeded, gang.Failed},
	gang.Queued:     {gang.Assembling, gang.Invalid, gang.Starting, gang.Succeeded, gang.Failed},
	gang.Restarting: {gang.Assembling, gang.Invalid, gang.Queued, gang.Starting, gang.Succeeded, gang.Failed},
	gang.Starting:   {gang.Queued, gang.Running, gang.Restarting, gang.Succeeded, gang.Failed},
	gang.Running:    {gang.Restarting, gang.Succeeded, gang.Failed},
}

// enter sets the phase and says why. A rule that breaks the table is a bug, and its decision is never acted on.
func (d *decider) enter(phase gang.Phase, reason gang.Reason, format string, args ...any) {
	if from := d.rec.Phase; from != phase {
		if !slices.Contains(transitions[from], phase) {
			panic(fmt.Sprintf("a gang cannot go from %s to %s (%s)", from, phase, reason))
		}
		d.rec.State.Since = d.Now
	}
	d.rec.Phase, d.rec.Reason, d.rec.Message = phase, reason, fmt.Sprintf(format, args...)
	d.rec.Position, d.rec.NextStart, d.rec.State.Guessed = 0, time.Time{}, false
}

// waitIn is enter for a phase in which the gang holds no room.
func (d *decider) waitIn(phase gang.Phase, reason gang.Reason, format string, args ...any) {
	d.enter(phase, reason, format, args...)
	d.releaseRoom()
}

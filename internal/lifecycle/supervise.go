package lifecycle

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/gang"
)

// supervise watches over an attempt that is bound. The order of the cases
// is their precedence: what explains a lost pod comes before the loss.
func (d *decider) supervise() {
	d.noteMoves()
	d.fillVacancies()
	d.noteSuccess()
	_, next := d.window()
	d.waitUntil(next)
	switch suspended, rolled := d.suspendedJob(), d.rolledOwner(); {
	case d.hasSucceeded():
		d.succeed()
	case d.ownerEnded():
		d.followOwner()
	case suspended != nil:
		d.takeDown(gang.ReasonSuspended, suspended.Title()+" was suspended", false)
	case d.findOwner(isUnwanted) != nil && d.firstLoss(true) != nil:
		d.takeDown(gang.ReasonScaled, d.findOwner(isUnwanted).Title()+" was scaled", false)
	case rolled != nil:
		d.out.NeedsLiveOwner = true
		d.takeDown(gang.ReasonNewRevision, rolled.Title()+" has a new revision", !d.retiredWith(rolled))
	case !d.canResize():
		size := d.ownersSize()
		d.takeDown(gang.ReasonScaled, fmt.Sprintf("%s was scaled from %d to %d", ownerTitle(d.reference()), d.rec.Size, size), size > 0)
	case d.Preemption != nil && d.Preemption.Replaced:
		d.takeDown(gang.ReasonNewRevision, "the next revision needs the room", false)
	case d.Preemption != nil && len(d.Preemption.Ranks) == 0:
		d.givePlace()
	case d.endIfDue():
	case d.rec.State.Finishing:
		d.describeFinishing(d.finishing())
	default:
		d.waitUntil(d.ends())
		d.resize()
		d.shed()
		d.shrink()
		d.whileAttemptLasts(d.handleLosses, d.expireVacancies, d.keepMinimum, d.stopCompletedJobs, d.carryOn)
	}
}

// whileAttemptLasts stops at the first step that ends the attempt, or puts off the blame for a loss.
func (d *decider) whileAttemptLasts(steps ...func()) {
	for _, step := range steps {
		if d.rec.Phase.Active() && d.rec.State.LossSeen.IsZero() {
			step()
		}
	}
}

func (d *decider) carryOn() {
	if unbound := d.unbound(); len(unbound) > 0 {
		d.finishBinding(unbound)
		return
	}
	if d.spec == nil {
		return
	}
	d.resumeJobs()
	d.ensureServices(d.boundAssignments())
	if d.rec.Phase == gang.Starting {
		d.whileAttemptLasts(d.completeWiring, d.awaitStart)
	} else {
		d.whileAttemptLasts(d.completeWiring, d.followProgress, d.admitNewcomers)
	}
}

// endIfDue ends an attempt whose time or window is over, or that has to leave a node.
func (d *decider) endIfDue() (due bool) {
	open, next := d.window()
	switch sick := d.sickNode(); {
	case d.isOutOfTime():
		d.timeOut()
	case !open:
		d.takeDown(gang.ReasonWindowClosed, "the window closed; the next starts at "+next.UTC().Format(time.RFC3339), false)
	case sick != "":
		d.leave(sick)
	default:
		return false
	}
	return true
}

// window reports whether the gang may run now, and until when that holds. It
// asks only about the present, so a stop that nobody was there to see still takes effect.
func (v *view) window() (open bool, until time.Time) {
	if v.spec == nil || v.spec.Window == nil {
		return true, time.Time{}
	}
	return v.spec.Window.At(v.Now)
}

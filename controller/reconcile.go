package controller

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/scheduler"
)

// refusalRecheck is how often a gang that can have no record tries again.
const refusalRecheck = 5 * time.Second

// memory is what a gang's worker keeps between decisions. It saves API calls, and losing it loses nothing else.
type memory struct {
	// draft is a record that is not worth writing yet, decided on the stored version basis.
	draft *gang.Record
	basis string
	wrote time.Time
	// refused is why the gang could last have no record, and retryAt is when it may try again.
	refused error
	retryAt time.Time
	// services are known to exist.
	services sets.Set[string]
	// contested is when the quota was last looked at, or a rival nudged.
	contested time.Time
	// preemption is the last that was seen, or nil.
	preemption *lifecycle.Preemption
	// deadlineRefused is for the next decision only.
	deadlineRefused atomic.Bool
	// phase is the one that the gang is counted under.
	phase gang.Phase
}

// reconciliation is one look at one gang.
type reconciliation struct {
	*term
	*memory
	key      gang.Key
	stored   *stored
	observed *scheduler.Observation
	state    lifecycle.State
}

// reconcile gathers a gang's state, decides, and acts: on the record first, then on the scheduler, then on the cluster.
func (t *term) reconcile(ctx context.Context, key gang.Key) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	u := &reconciliation{term: t, key: key}
	u.memory, _ = t.memories.LoadOrStore(key, &memory{services: sets.New[string]()})
	u.gather()
	if err := u.checkRecord(ctx); err != nil {
		return u.standAside(ctx, err)
	}
	decision, err := u.decide(ctx)
	if err != nil {
		return err
	}
	if err := u.save(ctx, decision); err != nil {
		return u.standAside(ctx, err)
	}
	u.setUsage(decision.Usage)
	t.poller.Follow(ctx, key, decision.Poll)
	u.count(decision.Record)
	u.announceShrinking(decision.Record)
	u.againAt(decision.Again)
	if err := u.act(ctx, decision); err != nil {
		return err
	}
	u.letGather(decision.Record)
	return nil
}

// letGather has the next members of a large gang share one decision, which costs as much as the gang is large.
// The pause is shorter than the API server needs to create those that are missing.
func (u *reconciliation) letGather(rec *gang.Record) {
	const large, perMissing, longest = 100, 100 * time.Microsecond, 100 * time.Millisecond
	if rec != nil && rec.Phase == gang.Assembling && len(u.state.Members) >= large {
		u.Scheduling.WallClock.Sleep(min(time.Duration(rec.Size-len(u.state.Members))*perMissing, longest))
	}
}

func (u *reconciliation) gather() {
	u.stored = u.records.get(u.key)
	u.state = lifecycle.State{Key: u.key, Report: u.poller.Report(u.key), DeadlineRefused: u.deadlineRefused.Swap(false)}
	version := ""
	if u.stored != nil {
		u.state.Record, version = u.stored.record, u.stored.ResourceVersion
	}
	if u.draft != nil && u.basis == version {
		u.state.Record = u.draft
	}
	u.observed = u.scheduler.Observe(u.key, u.state.Record)
	u.state.Observed, u.state.Now = u.observed.Observed, u.Clock.Now().Round(0)
	u.state.Volumes = u.storage.needsOf(u.key, u.state.Members)
}

// checkRecord refuses to work on a record that must not be overwritten. One that is only damaged is rebuilt.
func (u *reconciliation) checkRecord(ctx context.Context) error {
	switch {
	case u.stored != nil && errors.Is(u.stored.err, gang.ErrNewerRecord):
		return u.stored.err
	case u.stored != nil && (errors.Is(u.stored.err, errNameTaken) || u.stored.key != u.key):
		return errNameTaken
	case u.refused != nil && u.stored == nil && u.state.Now.Before(u.retryAt):
		return u.refused
	case errors.Is(u.refused, errNameTaken):
		return u.records.refresh(ctx, u.key)
	}
	return nil
}

// standAside makes a gang that can have no record hold nothing, and say so. Other errors are passed on.
func (u *reconciliation) standAside(ctx context.Context, err error) error {
	reason, message := refusalOf(u.key, err)
	if reason == "" {
		return err
	}
	if u.stored == nil || u.stored.record == nil {
		u.setUsage(lifecycle.Usage{})
		u.poller.Follow(ctx, u.key, nil)
	}
	if len(u.state.Members) == 0 && u.state.Record == u.draft {
		u.count(nil)
		return nil
	}
	if u.refused == nil {
		u.Log.Error(err, "The gang can have no record", "gang", u.key.String())
		u.events.warn(u.state, reason, message)
	}
	if u.refused = err; !u.state.Now.Before(u.retryAt) {
		u.retryAt = u.state.Now.Add(refusalRecheck)
	}
	u.againAt(u.retryAt)
	return nil
}

func (u *reconciliation) decide(ctx context.Context) (d lifecycle.Decision, err error) {
	if err := u.findOwners(ctx, false); err != nil {
		return d, err
	}
	u.state.Rival, u.state.QuotaLost = u.standingRival(), u.quotaLost()
	d = lifecycle.Decide(u.Settings, &u.state)
	switch {
	case d.NeedsLiveOwner && len(u.state.Owners) > 0:
		err = u.findOwners(ctx, true)
	case d.Contended:
		u.state.Rival, err = u.findRival(ctx)
	case d.Starved:
		u.state.Quota, err = u.findQuotaUse(ctx)
	default:
		return d, nil
	}
	return lifecycle.Decide(u.Settings, &u.state), err
}

// ownersOf lists those that a gang's record and members name, some more than once.
func ownersOf(state *lifecycle.State) (refs []gang.OwnerRef) {
	if state.Record != nil {
		refs = slices.Clone(state.Record.State.Owners)
	}
	for _, m := range state.Members {
		if len(refs) == 0 || refs[len(refs)-1].UID != m.Owner.UID {
			refs = append(refs, m.Owner)
		}
	}
	return refs
}

func (u *reconciliation) findOwners(ctx context.Context, live bool) (err error) {
	u.state.Owners, err = u.owners.of(ctx, u.key, ownersOf(&u.state), live)
	u.state.Priorities = u.prioritiesOf(u.state.Owners)
	for _, owner := range u.state.Owners {
		if owner.Name != u.key.Name {
			continue
		}
		u.state.Earlier, u.state.Later = u.owners.revisions(u.key.Namespace, owner)
		for _, key := range u.state.Earlier {
			if s := u.records.get(key); s != nil && s.record != nil && !s.record.Phase.Ended() {
				u.state.Seniority = s.record.State.Created
			}
		}
	}
	return err
}

func (u *reconciliation) setUsage(usage lifecycle.Usage) {
	u.scheduler.Update(u.observed, usage, u.state.Volumes)
	u.unrecovered.Delete(u.key)
}

func (u *reconciliation) act(ctx context.Context, d lifecycle.Decision) error {
	if d.Bindings != nil {
		u.scheduler.Open(u.key, u.state.Plan.ID, d.Bindings)
	}
	return errors.Join(u.ungate(ctx), u.updateServices(ctx, d), u.nudgeRival(ctx, d.Record), u.updateJobs(ctx, d.Jobs), u.updatePods(ctx, d.Pods))
}

func (u *reconciliation) againAt(at time.Time) {
	if !at.IsZero() {
		u.gangs.AddAfter(u.key, at.Sub(u.Clock.Now()))
	}
}

// count keeps the gauge of gangs true, and forgets a gang that is no more.
func (u *reconciliation) count(rec *gang.Record) {
	if rec != nil && rec.Phase == u.phase {
		return
	}
	if u.phase != "" {
		metrics.Gangs.WithLabelValues(string(u.phase)).Dec()
	}
	if rec != nil {
		u.phase = rec.Phase
		metrics.Gangs.WithLabelValues(string(u.phase)).Inc()
	} else {
		u.memories.Delete(u.key)
	}
}

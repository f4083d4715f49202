package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/metrics"
)

const (
	// firstWriteDelay spares a gang that starts at once every record before Starting.
	firstWriteDelay = time.Second
	// refreshInterval is the least time between writes that only refresh what a record says.
	refreshInterval = time.Second
)

// save writes the decided record now, or keeps it as a draft until it is worth a write.
func (u *reconciliation) save(ctx context.Context, d lifecycle.Decision) error {
	// The Services go first, because the new record no longer lists them.
	if err := u.retireServices(ctx, d.Retired); err != nil {
		return err
	}
	if d.Record == nil {
		if u.draft = nil; u.stored == nil {
			return nil
		}
		err := u.records.delete(ctx, u.stored)
		if err == nil {
			u.accountForAttempt(u.stored.record, &gang.Record{})
		}
		return err
	}
	data, err := d.Record.Encode()
	if err != nil {
		return err
	}
	var old *gang.Record
	if u.stored != nil {
		old = u.stored.record
	}
	if encodes(old, data) {
		u.draft = nil
		return nil
	}
	if u.postpones(old, d) {
		u.draft, u.basis = d.Record, ""
		if u.stored != nil {
			u.basis = u.stored.ResourceVersion
		}
		return nil
	}
	written, err := u.records.put(ctx, u.key, u.stored, data)
	if err != nil {
		return err
	}
	u.draft, u.refused, u.wrote = nil, nil, u.state.Now
	u.announce(old, written)
	u.accountForAttempt(old, written.record)
	u.testify(old, written.record)
	u.GangChanged(u.key)
	return nil
}

func encodes(rec *gang.Record, data map[string]string) bool {
	if rec == nil {
		return false
	}
	own, err := rec.Encode()
	return err == nil && maps.Equal(own, data)
}

func (u *reconciliation) postpones(old *gang.Record, d lifecycle.Decision) bool {
	rec, now := d.Record, u.state.Now
	switch {
	case u.stored == nil && u.refused == nil && (rec.Phase == gang.Assembling || rec.Phase == gang.Queued) && rec.State.YieldsTo == "":
		if d.InTransit {
			return true
		}
		return u.before(rec.State.Since.Add(firstWriteDelay))
	case old == nil || !onlyRefreshes(old, rec):
		return false
	case d.InTransit || u.before(u.wrote.Add(refreshInterval)):
		return true
	case !u.refreshes.Allow():
		u.againAt(now.Add(refreshInterval))
		return true
	}
	return false
}

// before reports whether a time is yet to come, and has the gang looked at again then.
func (u *reconciliation) before(t time.Time) bool {
	early := u.state.Now.Before(t)
	if early {
		u.againAt(t)
	}
	return early
}

// onlyRefreshes reports whether two records differ only in what is there for people to read.
func onlyRefreshes(old, next *gang.Record) bool {
	same := *next
	same.Message, same.Position, same.NextStart, same.Demand = old.Message, old.Position, old.NextStart, old.Demand
	same.Progress, same.State.Mark, same.State.Moved, same.State.Guessed = old.Progress, old.State.Mark, old.State.Moved, old.State.Guessed
	data, err := same.Encode()
	return err == nil && encodes(old, data)
}

// announce reports a change of phase or reason, once it is stored.
func (u *reconciliation) announce(old *gang.Record, written *stored) {
	rec := written.record
	if rec.Message == "" {
		// A new run has had no answer from the queue yet. Unlike a first record this one
		// cannot wait for it: the last run's values must be gone before any ungate.
		return
	}
	same := old != nil && old.Message != "" && old.State.Run == rec.State.Run && old.Phase == rec.Phase && old.Reason == rec.Reason
	if same && (rec.Reason != gang.ReasonResized || old.Message == rec.Message) {
		return
	}
	metrics.Transitions.WithLabelValues(string(rec.Phase), string(rec.Reason)).Inc()
	if rec.Phase == gang.Starting && rec.Attempt == 0 {
		metrics.GangWait.Observe(u.state.Now.Sub(rec.State.Created).Seconds())
	}
	u.Log.Info("Gang changed", "gang", u.key.String(), "phase", rec.Phase, "reason", rec.Reason, "attempt", rec.Attempt, "message", rec.Message)
	u.events.announce(u.state, written)
}

// refusalOf tells an error that keeps a gang from having a record from one that will pass. For those the reason is empty.
func refusalOf(key gang.Key, err error) (gang.Reason, string) {
	name := gang.RecordName(key.Name)
	switch {
	case errors.Is(err, errNameTaken):
		return gang.ReasonNameTaken, fmt.Sprintf("the gang cannot start: the ConfigMap %s is not Muster's; rename it or the gang", name)
	case errors.Is(err, gang.ErrNewerRecord), apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err):
		return gang.ReasonRecordRefused, fmt.Sprintf("ConfigMap %s: %v", name, err)
	}
	return "", ""
}

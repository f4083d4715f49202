package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
)

const (
	// kube-scheduler signs its events with the name of its profile, which is also "muster".
	ownEvents      = "source=" + gang.Manager + ",reason!=Scheduled"
	othersWarnings = "source!=" + gang.Manager + ",type=" + corev1.EventTypeWarning
)

// Event is one or more equal events about a gang.
type Event struct {
	// Time is that of the last of them.
	Time    time.Time `json:"time"`
	Count   int32     `json:"count"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	From    string    `json:"from"`
	Message string    `json:"message"`
}

// Describe is Gangs with their events: Muster's own, and the warnings of others
// about owners and members, which say why a pod was not created or does not start.
func (s *Source) Describe(ctx context.Context, names ...string) ([]*Gang, error) {
	gangs, missing := s.Gangs(ctx, names...)
	if len(gangs) == 0 {
		return nil, missing
	}
	about := map[types.UID][]*corev1.Event{}
	for _, selector := range []string{ownEvents, othersWarnings} {
		err := each(ctx, s.Client.CoreV1().Events(s.Namespace).List, metav1.ListOptions{FieldSelector: selector}, func(e *corev1.Event) {
			about[e.InvolvedObject.UID] = append(about[e.InvolvedObject.UID], e)
		})
		if apierrors.IsForbidden(err) {
			s.Note("You may not list events, so none are shown.")
			break
		} else if err != nil {
			return nil, fmt.Errorf("reading events: %w", err)
		}
	}
	for _, g := range gangs {
		g.Events = fold(g.eventsIn(about))
	}
	return gangs, missing
}

func (g *Gang) eventsIn(about map[types.UID][]*corev1.Event) (events []*corev1.Event) {
	subjects := map[types.UID]bool{g.record: true}
	for _, owner := range g.Owners {
		subjects[owner.UID] = true
	}
	for _, m := range g.Members {
		subjects[m.pod.UID] = true
	}
	if g.Failure != nil {
		subjects[g.Failure.UID] = true
	}
	delete(subjects, "")
	for uid := range subjects {
		for _, e := range about[uid] {
			// A Job repeats the message that Muster ended it with.
			if e.Source.Component == gang.Manager || !awaitsPeers(e.Message) && e.Message != g.Message {
				events = append(events, e)
			}
		}
	}
	return events
}

// fold puts events in order, and makes one of those that others repeat for each
// pod. Muster's are each a step in the gang's story, and are all kept.
func fold(events []*corev1.Event) (folded []Event) {
	// Times are whole seconds. Within one, the order of the writes decides.
	slices.SortFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(lastSeen(a).Truncate(time.Second).Compare(lastSeen(b).Truncate(time.Second)),
			cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	for _, e := range events {
		event := Event{
			Time: lastSeen(e), Count: max(e.Count, 1), Type: plain(e.Type), Reason: plain(e.Reason),
			From: plain(cmp.Or(e.Source.Component, e.ReportingController)), Message: plain(e.Message),
		}
		if e.Action == "Scheduling" {
			event.From = "scheduler"
		}
		if e.Series != nil {
			event.Count = e.Series.Count
		}
		repeats := func(earlier Event) bool { return earlier.From == event.From && earlier.Reason == event.Reason }
		if i := slices.IndexFunc(folded, repeats); i >= 0 && e.Source.Component != gang.Manager {
			event.Count += folded[i].Count
			folded = slices.Delete(folded, i, i+1)
		}
		folded = append(folded, event)
	}
	return folded
}

func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.UTC()
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time).UTC()
}

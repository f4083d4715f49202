package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// Filter chooses gangs.
type Filter struct {
	selector labels.Selector
	phases   []gang.Phase
}

// NewFilter takes a selector on the labels of a gang's pods, and the names of phases in any case. Either may be empty.
func NewFilter(selector string, phases []string) (f Filter, err error) {
	for _, name := range phases {
		i := slices.IndexFunc(gang.Phases(), func(p gang.Phase) bool { return strings.EqualFold(string(p), strings.TrimSpace(name)) })
		if i < 0 {
			return f, fmt.Errorf("--phase: %s is not one of %v", gang.Quote(name), gang.Phases())
		}
		f.phases = append(f.phases, gang.Phases()[i])
	}
	f.selector, err = labels.Parse(selector)
	return f, err
}

// Apply keeps the gangs that match, in place.
func (f Filter) Apply(gangs []*Gang) []*Gang {
	return slices.DeleteFunc(gangs, func(g *Gang) bool {
		selected := f.selector.Empty() || slices.ContainsFunc(g.labels, func(set labels.Set) bool { return f.selector.Matches(set) })
		return !selected || len(f.phases) > 0 && !slices.Contains(f.phases, g.Phase)
	})
}

// GangOf names the gang of a Job that makes one. It is empty for a Job without the label.
func GangOf(job *batchv1.Job) string {
	if name := job.Spec.Template.Labels[gang.Label]; !strings.EqualFold(name, gang.Auto) {
		return name
	}
	return job.Name
}

// addSuspended shelves the labelled Jobs that have never had a pod, if the reader may list Jobs.
func (s *Source) addSuspended(ctx context.Context, all shelf) error {
	err := each(ctx, s.Client.BatchV1().Jobs(s.Namespace).List, metav1.ListOptions{}, func(job *batchv1.Job) {
		w := workload.Of(job)
		if !w.OptedIn() || !ptr.Deref(job.Spec.Suspend, false) || job.DeletionTimestamp != nil || w.IsOperators() {
			return
		}
		key := gang.Key{Namespace: job.Namespace, Name: GangOf(job)}
		if all[key] == nil && all[gang.Key{Namespace: key.Namespace, Name: gang.PartName(key.Name, "0")}] == nil {
			all[key] = &parts{job: job}
		}
	})
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("reading Jobs: %w", err)
	}
	return nil
}

func (g *Gang) readSuspended(job *batchv1.Job) {
	w := workload.Of(job)
	g.Phase, g.Reason, g.Message = gang.Assembling, gang.ReasonSuspended, "Job "+plain(job.Name)+" is suspended, and has no pods"
	g.Size, g.Metadata.Created, g.labels = w.Pods, job.CreationTimestamp.UTC(), []labels.Set{job.Spec.Template.Labels}
	g.addOwner(gang.OwnerRef{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID})
	var demand place.Total
	for name, amount := range place.DemandOf(workload.WithRequests(w.Pod(0))).Resources.All() {
		demand.AddAmount(name, amount*int64(min(w.Pods, gang.MaxSize)))
	}
	g.Demand = demand.Resources().List()
}

// Queue has the gangs that wait, in the order of the queue, and then those that hold room, by when they must end.
func Queue(gangs []*Gang) []*Gang {
	gangs = slices.DeleteFunc(gangs, func(g *Gang) bool { return g.Phase.Ended() })
	known := func(g *Gang) int {
		return slices.Index([]bool{g.Position > 0, g.Started.IsZero(), !g.Deadline.IsZero(), true}, true)
	}
	slices.SortStableFunc(gangs, func(a, b *Gang) int {
		return cmp.Or(known(a)-known(b), a.Position-b.Position, a.Deadline.Compare(b.Deadline))
	})
	return gangs
}

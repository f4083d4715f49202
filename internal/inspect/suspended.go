package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// suspendedRecheck is how often a watch looks for the Jobs that have no pod or record to tell of their deletion.
const suspendedRecheck = 5 * time.Second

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

// dropDeleted takes the watched Jobs off the shelf that have gone. If Jobs cannot be listed just now, it takes none.
func (s *Source) dropDeleted(ctx context.Context, all shelf, watched func(gang.Key) bool) []gang.Key {
	missing := map[types.UID]gang.Key{}
	for key, p := range all {
		if p.job != nil && watched(key) {
			missing[p.job.UID] = key
		}
	}
	if len(missing) == 0 || each(ctx, s.Client.BatchV1().Jobs(s.Namespace).List, metav1.ListOptions{}, func(job *batchv1.Job) { delete(missing, job.UID) }) != nil {
		return nil
	}
	for _, key := range missing {
		delete(all, key)
	}
	return slices.Collect(maps.Values(missing))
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

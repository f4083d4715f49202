package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// HandBack leaves every gang's Jobs able to finish without Muster, which must have stopped.
// It gives the number of pods that got their finalizer back, and can be repeated.
func HandBack(ctx context.Context, client kubernetes.Interface, defaults gang.Defaults) (pods int, err error) {
	c := &Controller{Options: Options{Client: client, Defaults: defaults}, owners: &owners{workloads: workloads{client: client.CoreV1().RESTClient()}}}
	records, err := client.CoreV1().ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: gang.LabelManagedBy + "=" + gang.Manager})
	if err != nil {
		return 0, fmt.Errorf("listing records: %w", err)
	}
	states, err := c.listGangs(ctx, metav1.NamespaceAll)
	if err != nil {
		return 0, err
	}
	for i := range records.Items {
		if s := storedOf(&records.Items[i]); s.record != nil {
			state := states[s.key]
			state.Key, state.Record = s.key, s.record
			states[s.key] = state
		}
	}
	tracked := sets.New[types.UID]()
	for key, state := range states {
		// A write is refused if a pod or a Job has changed since it was read.
		failed := retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
			err := c.handBack(ctx, state, tracked)
			if !apierrors.IsConflict(err) {
				return err
			}
			fresh, listErr := c.listGangs(ctx, key.Namespace)
			state.Members = fresh[key].Members
			return cmp.Or(listErr, err)
		})
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("gang %s: %w", key, failed))
		}
	}
	return len(tracked), err
}

func (c *Controller) listGangs(ctx context.Context, namespace string) (map[gang.Key]lifecycle.State, error) {
	list := pager.New(pager.SimplePageFunc(func(o metav1.ListOptions) (runtime.Object, error) {
		return c.Client.CoreV1().Pods(namespace).List(ctx, o)
	}))
	states := map[gang.Key]lifecycle.State{}
	err := list.EachListItem(ctx, metav1.ListOptions{LabelSelector: gang.Label}, func(object runtime.Object) error {
		if pod := object.(*corev1.Pod); member.Is(pod) {
			m := member.Of(pod, c.Defaults)
			state := states[m.Gang]
			state.Key, state.Members = m.Gang, append(state.Members, m)
			states[m.Gang] = state
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing members: %w", err)
	}
	return states, nil
}

func (c *Controller) handBack(ctx context.Context, state lifecycle.State, tracked sets.Set[types.UID]) error {
	slices.SortFunc(state.Members, member.ByAge)
	state.Now, state.Owners = time.Now(), map[types.UID]*workload.Owner{}
	for _, ref := range ownersOf(&state) {
		if !workload.IsBatch(ref) || state.Owners[ref.UID] != nil {
			continue
		}
		object, err := c.owners.read(ctx, workload.KindOf(ref), state.Key.Namespace, ref.Name)
		if err != nil {
			return fmt.Errorf("reading %s: %w", ref.Title(), err)
		}
		if object.GetUID() == ref.UID {
			state.Owners[ref.UID] = workload.KindOf(ref).Observe(object).For(ref.Part)
		}
	}
	h := lifecycle.HandBack(state)
	for _, m := range h.Track {
		tracked.Insert(m.UID)
	}
	if err := cmp.Or(c.track(ctx, h.Track), c.owners.conclude(ctx, state.Key.Namespace, h.Conclude, state.Now)); err != nil {
		return err
	}
	return each(h.Delete, func(m *member.Member) error { return c.deletePod(ctx, refOf(m), nil) })
}

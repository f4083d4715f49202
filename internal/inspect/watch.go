package inspect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/gang"
)

// settle gathers the changes of pods, which come a gang at a time, into one report.
const settle = 250 * time.Millisecond

// change is an object before and after. Either is nil if it did not exist.
type change struct{ before, after runtime.Object }

// Watch reports what Gangs would, and then each gang that changes, until report
// fails or the context ends. No change of a record is passed over. It outlasts
// a restart of the API server.
func (s *Source) Watch(ctx context.Context, names []string, report func([]*Gang) error) error {
	// An informer would wait in silence for a cluster that cannot be reached.
	if _, err := s.Client.CoreV1().ConfigMaps(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: records.LabelSelector, Limit: 1}); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	changes := make(chan change)
	only := func(list metav1.ListOptions) func(*metav1.ListOptions) {
		return func(options *metav1.ListOptions) { options.LabelSelector = list.LabelSelector }
	}
	var synced []cache.InformerSynced
	for _, informer := range []cache.SharedInformer{
		corev1informers.NewFilteredConfigMapInformer(s.Client, s.Namespace, 0, nil, only(records)),
		corev1informers.NewFilteredPodInformer(s.Client, s.Namespace, 0, nil, only(members)),
	} {
		handler, err := informer.AddEventHandler(forward(ctx, changes))
		err = errors.Join(err, informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
			if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
				stop(err)
			}
		}))
		if err != nil {
			return err
		}
		synced = append(synced, handler.HasSynced)
		group.Go(func() error { informer.RunWithContext(ctx); return nil })
	}
	full := make(chan struct{})
	group.Go(func() error {
		if cache.WaitForCacheSync(ctx.Done(), synced...) {
			close(full)
		}
		return nil
	})
	group.Go(func() error { return s.relay(ctx, names, changes, full, report) })
	return group.Wait()
}

// relay keeps the shelf up to date, and reports from it once it is full.
func (s *Source) relay(ctx context.Context, names []string, changes <-chan change, full <-chan struct{}, report func([]*Gang) error) error {
	all, stale := shelf{}, map[gang.Key]bool{}
	var due <-chan time.Time
	recheck := time.Tick(suspendedRecheck)
	watched := func(key gang.Key) bool { return len(names) == 0 || slices.Contains(names, key.Name) }
	flush := func() error {
		keys := slices.SortedFunc(maps.Keys(stale), compareKeys)
		clear(stale)
		due = nil
		return report(s.join(all, keys))
	}
	for {
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-full:
			full = nil
			var keys []gang.Key
			if err = s.addSuspended(ctx, all); err != nil {
				return err
			}
			if keys, err = s.choose(all, names); err == nil {
				err = report(s.join(all, keys))
			}
		case <-due:
			err = flush()
		case <-recheck:
			for _, key := range s.dropDeleted(ctx, all, watched) {
				stale[key] = true
			}
			if len(stale) > 0 {
				err = flush()
			}
		case c := <-changes:
			all.remove(c.before)
			all.put(c.after)
			for _, object := range []runtime.Object{c.before, c.after} {
				if key, ok := gangOf(object); ok && full == nil && watched(key) {
					stale[key] = true
				}
			}
			if _, isRecord := c.after.(*corev1.ConfigMap); isRecord && len(stale) > 0 {
				err = flush()
			} else if due == nil && len(stale) > 0 {
				due = time.After(settle)
			}
		}
		if err != nil {
			return err
		}
	}
}

func forward(ctx context.Context, changes chan<- change) cache.ResourceEventHandler {
	send := func(before, after any) {
		if tombstone, ok := before.(cache.DeletedFinalStateUnknown); ok {
			before = tombstone.Obj
		}
		var c change
		c.before, _ = before.(runtime.Object)
		c.after, _ = after.(runtime.Object)
		select {
		case changes <- c:
		case <-ctx.Done():
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { send(nil, object) },
		UpdateFunc: send,
		DeleteFunc: func(object any) { send(object, nil) },
	}
}

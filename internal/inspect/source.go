package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/muster/muster/internal/gang"
)

var (
	records = metav1.ListOptions{LabelSelector: gang.LabelManagedBy + "=" + gang.Manager}
	members = metav1.ListOptions{LabelSelector: gang.Label}

	errNoGang = errors.New("no gang")
)

// Source reads one namespace of a cluster, or all of them if Namespace is empty.
type Source struct {
	Client    kubernetes.Interface
	Namespace string
	// MusterNamespace is where the leader keeps its reports.
	MusterNamespace string
	// GPUs are the resources that count as GPUs.
	GPUs []corev1.ResourceName
	// Note is told what the reader should know besides the answer, such as what could not be read.
	Note func(string)
}

// Gangs gives the named gangs in that order, or with no names all, sorted.
// A name that is not found is an error, which comes with the gangs that were.
func (s *Source) Gangs(ctx context.Context, names ...string) ([]*Gang, error) {
	all, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	// Most calls name gangs that have pods, and are spared the list of Jobs.
	if _, err := s.choose(all, names); err != nil || len(names) == 0 {
		if err := s.addSuspended(ctx, all); err != nil {
			return nil, err
		}
	}
	keys, err := s.choose(all, names)
	gangs := s.join(all, keys)
	return gangs, cmp.Or(err, s.addOrder(ctx, gangs))
}

func (s *Source) load(ctx context.Context) (shelf, error) {
	all := shelf{}
	if err := each(ctx, s.Client.CoreV1().ConfigMaps(s.Namespace).List, records, func(cm *corev1.ConfigMap) { all.put(cm) }); err != nil {
		return nil, fmt.Errorf("reading records: %w", err)
	}
	if err := each(ctx, s.Client.CoreV1().Pods(s.Namespace).List, members, func(pod *corev1.Pod) { all.put(pod) }); err != nil {
		return nil, fmt.Errorf("reading pods: %w", err)
	}
	return all, nil
}

func (s *Source) choose(all shelf, names []string) (keys []gang.Key, err error) {
	if len(names) == 0 {
		return all.keys(), nil
	}
	for _, name := range names {
		if key := (gang.Key{Namespace: s.Namespace, Name: name}); all[key] != nil {
			keys = append(keys, key)
		} else if err == nil {
			err = fmt.Errorf("%w %q in namespace %s%s", errNoGang, name, s.Namespace, all.hint(name))
		}
	}
	return keys, err
}

func (s *Source) join(all shelf, keys []gang.Key) []*Gang {
	gangs := make([]*Gang, len(keys))
	for i, key := range keys {
		gangs[i] = cmp.Or(all[key], &parts{}).join(key, s.GPUs)
	}
	return gangs
}

// each visits the items of a list page by page, so that a large cluster is never held whole.
func each[List, Item runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, visit func(Item)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
}

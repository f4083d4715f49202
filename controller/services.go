package controller

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
)

// updateServices makes the headless Services that do not exist. One of the user's own is left as it is.
func (u *reconciliation) updateServices(ctx context.Context, d lifecycle.Decision) error {
	for _, name := range d.Services {
		if u.services.Has(name) {
			continue
		}
		_, err := u.Client.CoreV1().Services(u.key.Namespace).Create(ctx, headless(name), metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			u.events.warn(u.state, gang.ReasonServiceRefused, fmt.Sprintf("the members cannot find each other: Service %s: %v", name, err))
			return fmt.Errorf("creating Service %s: %w", name, err)
		}
		u.services.Insert(name)
	}
	return nil
}

func headless(subdomain string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: subdomain, Labels: map[string]string{gang.LabelManagedBy: gang.Manager}},
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{gang.LabelSubdomain: subdomain},
			// Members must find each other before any of them is ready.
			PublishNotReadyAddresses: true,
		},
	}
}

// retireServices deletes those of Muster's own that no other gang uses.
func (u *reconciliation) retireServices(ctx context.Context, names []string) error {
	services := u.Client.CoreV1().Services(u.key.Namespace)
	for _, name := range names {
		if u.services.Delete(name); u.sharesService(name) {
			continue
		}
		service, err := services.Get(ctx, name, metav1.GetOptions{})
		if err == nil && service.Labels[gang.LabelManagedBy] == gang.Manager && service.Spec.Selector[gang.LabelSubdomain] == name {
			err = services.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &service.UID}})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting Service %s: %w", name, err)
		}
	}
	return nil
}

func (u *reconciliation) sharesService(name string) bool {
	return slices.ContainsFunc(u.records.cached.by(cache.NamespaceIndex, u.key.Namespace), func(s *stored) bool {
		return s.key != u.key && s.record != nil && !s.record.Phase.Ended() && slices.Contains(s.record.State.Services, name)
	})
}

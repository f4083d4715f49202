package server

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// slowLeases takes every write at once, and answers after a delay.
type slowLeases struct {
	coordinationv1client.LeaseInterface
	delays  []time.Duration
	lease   *coordinationv1.Lease
	written atomic.Pointer[time.Time]
}

func (l *slowLeases) Leases(string) coordinationv1client.LeaseInterface { return l }

func (l *slowLeases) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	if l.lease == nil {
		return nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), name)
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (l *slowLeases) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.Update(ctx, lease, metav1.UpdateOptions{})
}

// Update hangs once the delays are used up, as an API server does that can no longer be reached.
func (l *slowLeases) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	if len(l.delays) == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	l.written.Store(new(time.Now()))
	time.Sleep(l.delays[0])
	l.lease, l.delays = lease, l.delays[1:]
	return lease, nil
}

func TestALeaderThatCannotRenewStopsBeforeItsLeaseRunsOut(t *testing.T) {
	for name, delays := range map[string][]time.Duration{
		"the API server falls silent": make([]time.Duration, 30),
		"its last reply is late":      {0, 0, 0, renewDeadline - 2*retryPeriod},
	} {
		synctest.Test(t, func(t *testing.T) {
			leases := &slowLeases{delays: delays}
			e := &election{leases: leases, identity: "me"}
			led := false
			err := e.term(t.Context(), func(held context.Context, _ <-chan struct{}) {
				<-held.Done()
				led = true
				if since := time.Since(*leases.written.Load()); since < renewDeadline || since >= leaseDuration {
					t.Errorf("%s: it stopped %s after the last renewal of a Lease of %s", name, since, leaseDuration)
				}
			})
			if err != nil || !led {
				t.Errorf("%s: led %t, error %v", name, led, err)
			}
		})
	}
}

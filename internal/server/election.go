package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
)

const (
	leaseName = "muster"
	// A leader that dies is replaced within leaseDuration and two jittered tries,
	// about 16 s. One that steps down is replaced within one try, at most 2.2 s.
	leaseDuration = 12 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = time.Second
)

// election chooses the leader, and tells followers where it is: a candidate's
// identity ends in the address of its extender. The manager's own election is
// not used because it ends the process, and a replica that steps down has to go on serving.
type election struct {
	leases   coordinationv1client.LeasesGetter
	lease    metav1.ObjectMeta
	identity string
	holder   atomic.Pointer[string]
}

func newElection(leases coordinationv1client.LeasesGetter, namespace, advertise, listen string) (*election, error) {
	_, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, fmt.Errorf("--extender-bind-address: %w", err)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	identity := host + "_" + rand.String(8) + "@" + net.JoinHostPort(advertise, port)
	return &election{leases: leases, lease: metav1.ObjectMeta{Namespace: namespace, Name: leaseName}, identity: identity}, nil
}

// run stands for election until ctx ends, and calls lead for each term.
func (e *election) run(ctx context.Context, lead func(context.Context)) error {
	for ctx.Err() == nil {
		if err := e.term(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

// term releases the lease only after lead has returned, so that two leaders never overlap.
func (e *election) term(ctx context.Context, lead func(context.Context)) error {
	holding, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          &resourcelock.LeaseLock{LeaseMeta: e.lease, Client: e.leases, LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity}},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true, Name: leaseName,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
			OnNewLeader:      func(identity string) { e.holder.Store(&identity) },
		},
	})
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	running.Go(func() { elector.Run(holding) })
	select {
	case <-ctx.Done():
	case term := <-won:
		term, resign := context.WithCancel(term)
		stop := context.AfterFunc(ctx, resign)
		lead(term)
		stop()
		resign()
	}
	release()
	running.Wait()
	return nil
}

// Address implements extender.Leader.
func (e *election) Address() string {
	holder := ptr.Deref(e.holder.Load(), "")
	if _, address, _ := strings.Cut(holder, "@"); holder != e.identity {
		return address
	}
	return ""
}

// Refresh implements extender.Leader. If the API server does not answer, what was last seen stands.
func (e *election) Refresh(ctx context.Context) {
	if lease, err := e.leases.Leases(e.lease.Namespace).Get(ctx, e.lease.Name, metav1.GetOptions{}); err == nil {
		e.holder.Store(lease.Spec.HolderIdentity)
	}
}

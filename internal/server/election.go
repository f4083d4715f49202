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

// leader acts until it is asked to step down, or at the latest until held ends.
type leader func(held context.Context, stepDown <-chan struct{})

// run stands for election until ctx ends, and calls lead for each term.
func (e *election) run(ctx context.Context, lead leader) error {
	for ctx.Err() == nil {
		if err := e.term(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

// term gives the Lease up only after lead has returned, or has been told that it is lost.
func (e *election) term(ctx context.Context, lead leader) error {
	electing, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	held, lose := context.WithCancel(electing)
	defer lose()
	lock := &resourcelock.LeaseLock{LeaseMeta: e.lease, Client: e.leases, LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity}}
	won := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          &fencedLock{Interface: lock, lose: lose},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true, Name: leaseName,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnStoppedLeading: lose,
			OnNewLeader:      func(identity string) { e.holder.Store(&identity) },
		},
	})
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	running.Go(func() { elector.Run(electing) })
	select {
	case <-ctx.Done():
	case <-won:
		lead(held, ctx.Done())
	}
	release()
	running.Wait()
	return nil
}

// fencedLock ends a term renewDeadline after its last successful renewal was sent, which is before any rival can
// count the Lease as expired. client-go counts from the reply, and then tries for as long again to release the Lease.
type fencedLock struct {
	resourcelock.Interface
	lose  func()
	timer *time.Timer
}

func (l *fencedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.extend(time.Now(), l.Interface.Create(ctx, record))
}

func (l *fencedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.extend(time.Now(), l.Interface.Update(ctx, record))
}

func (l *fencedLock) extend(sent time.Time, err error) error {
	if err != nil {
		return err
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(time.Until(sent.Add(renewDeadline)), l.lose)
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

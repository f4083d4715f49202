package server

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	testingclock "k8s.io/utils/clock/testing"
)

func TestHeartbeat(t *testing.T) {
	now := time.Now()
	lease := func(holder string, age time.Duration) *coordinationv1.Lease {
		return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: now.Add(-age)},
		}}
	}
	type leases = []*coordinationv1.Lease
	for name, c := range map[string]struct {
		seen  leases
		later time.Duration
		alive bool
	}{
		"there is no Lease":                       {nil, 0, false},
		"it was just renewed":                     {leases{lease("a", time.Second)}, 0, true},
		"renewals stop":                           {leases{lease("a", time.Second), lease("a", 0)}, 15 * time.Second, false},
		"it is released":                          {leases{lease("a", time.Second), lease("", 0)}, 0, false},
		"it was abandoned long ago":               {leases{lease("a", time.Hour)}, 0, false},
		"an abandoned one is listed again":        {leases{lease("a", time.Hour), lease("a", time.Hour)}, 0, false},
		"a scheduler with a slow clock renews it": {leases{lease("a", time.Hour), lease("a", time.Hour-time.Second)}, 14 * time.Second, true},
		"a scheduler with a fast clock has died":  {leases{lease("a", -time.Hour)}, 15 * time.Second, false},
	} {
		clock := testingclock.NewFakeClock(now)
		h := &heartbeat{clock: clock}
		var old *coordinationv1.Lease
		for _, next := range c.seen {
			h.observe(old, next)
			old = next
		}
		if clock.Step(c.later); h.isAlive() != c.alive {
			t.Errorf("%s: alive is %t", name, !c.alive)
		}
	}
}

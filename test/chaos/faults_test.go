package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/faults"
	"github.com/muster/muster/test/cluster/process"
)

// fault is one kind of trouble. strike returns when it is over, and takes its random choices from its own source.
type fault struct {
	name string
	// outage faults come one at a time. The others overlap with anything.
	outage bool
	strike func(*run, *rand.Rand) error
}

var deck = []fault{
	{"kill Muster", true, func(r *run, random *rand.Rand) error {
		return r.midGang(random, true, func() error {
			r.Muster.Kill()
			return r.reviveMuster()
		})
	}},
	{"kill the leader", true, func(r *run, random *rand.Rand) error {
		leader, err := r.Muster.Leader(r.ctx)
		if err != nil {
			return err
		}
		return r.midGang(random, true, func() error {
			leader.Kill()
			return r.reviveMuster()
		})
	}},
	{"kill the bundled scheduler", true, func(r *run, random *rand.Rand) error {
		return r.midGang(random, false, func() error { return r.MusterScheduler.Restart(r.ctx) })
	}},
	{"kill the API server", true, func(r *run, random *rand.Rand) error {
		return r.midGang(random, false, func() error {
			return errors.Join(r.APIServer.Restart(r.ctx), r.MusterScheduler.Start(r.ctx), r.reviveMuster())
		})
	}},
	{"lag a watch", false, func(r *run, random *rand.Rand) error {
		resource := pick(random, "pods", "pods", "configmaps", "jobs", "nodes", "resourceclaims", "persistentvolumeclaims")
		return r.inject(random, faults.Rule{Match: faults.Request{Resource: resource}, Lag: time.Duration(200+random.IntN(1800)) * time.Millisecond})
	}},
	{"writes conflict", false, spoilWrites(faults.Rule{Code: http.StatusConflict})},
	{"writes get 429", false, spoilWrites(faults.Rule{Code: http.StatusTooManyRequests})},
	{"writes get 500", false, spoilWrites(faults.Rule{Code: http.StatusInternalServerError})},
	{"replies are lost", false, spoilWrites(faults.Rule{LoseReply: true})},
	{"writes are slow", false, spoilWrites(faults.Rule{Delay: 700 * time.Millisecond})},
	{"cordon a node", false, func(r *run, random *rand.Rand) error {
		node := r.borrowNode()
		defer r.returnNode(node)
		cordon := func(on bool) error {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on))
			return r.insist([]client.Object{node}, func(o client.Object) error { return r.Objects.Patch(r.ctx, o, patch) })
		}
		err := cordon(true)
		r.pause(lasting(random))
		return errors.Join(err, cordon(false))
	}},
	{"a node vanishes", false, func(r *run, random *rand.Rand) error {
		node, successor := r.borrowNode(), r.Node(fmt.Sprintf("%x", random.Uint32())).Node()
		defer r.returnNode(successor)
		err := r.delete(node)
		r.pause(lasting(random))
		return errors.Join(err, r.create(successor), r.collectOrphans())
	}},
}

// drawFaults deals whole decks, so that even a short run has every kind.
func drawFaults(random *rand.Rand, n int) (dealt []fault) {
	for len(dealt) < n {
		for _, i := range random.Perm(len(deck)) {
			dealt = append(dealt, deck[i])
		}
	}
	return dealt[:n]
}

func lasting(random *rand.Rand) time.Duration {
	return time.Duration(1000+random.IntN(3000)) * time.Millisecond
}

func spoilWrites(rule faults.Rule) func(*run, *rand.Rand) error {
	return func(r *run, random *rand.Rand) error {
		rule := rule
		rule.Match = faults.Request{Verb: faults.Write, Resource: pick(random, "", "", "", "pods/binding", "configmaps", "pods")}
		rule.Every = pick(random, 1, 2, 3)
		return r.inject(random, rule)
	}
}

// inject keeps a rule in force for a while after it first strikes, so that none is wasted on an outage.
func (r *run) inject(random *rand.Rand, rule faults.Rule) error {
	fault := r.Inject(rule)
	defer fault.Lift()
	r.waitBriefly(func() bool { return fault.Hits() > 0 })
	r.pause(lasting(random))
	r.struck.Add(int64(fault.Hits()))
	return nil
}

// waitBriefly gives up quietly: near the end of a run there may be nothing left to strike.
func (r *run) waitBriefly(happened func() bool) {
	_ = process.Poll(r.ctx, 20*time.Second, func(context.Context) error {
		if happened() || r.draining.Load() {
			return nil
		}
		return errors.New("not yet")
	})
}

// midGang times an outage for when it hurts: with a write of some gang's start held back.
func (r *run) midGang(random *rand.Rand, musterOnly bool, outage func() error) error {
	resource := pick(random, "pods/binding", "pods/binding", "pods", "configmaps")
	trap := r.Inject(faults.Rule{Match: faults.Request{Verb: faults.Write, Resource: resource}, Skip: 1 + random.IntN(3), Times: 1, Delay: time.Second})
	r.waitBriefly(func() bool { return trap.Hits() > 0 })
	trap.Lift()
	from := time.Now()
	err := outage()
	r.outages = append(r.outages, Outage{From: from, To: time.Now(), MusterOnly: musterOnly})
	return err
}

// reviveMuster returns when every replica is ready and one leads. A replica
// that loses its Lease exits, so this keeps starting them, as a kubelet would.
func (r *run) reviveMuster() error {
	return process.Poll(r.ctx, *stuckAfter, func(ctx context.Context) error {
		if err := r.Muster.Start(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := r.Muster.Leader(ctx)
		return err
	})
}

// superviseMuster starts a replica or the bundled scheduler again, if it has exited by itself between two outages.
func (r *run) superviseMuster(ctx context.Context) {
	for range time.Tick(500 * time.Millisecond) {
		if ctx.Err() != nil {
			return
		}
		exited := slices.ContainsFunc(r.Muster.Replicas, func(replica *cluster.Replica) bool {
			child := replica.Child()
			return child != nil && child.Exited()
		})
		scheduler := r.MusterScheduler.Child()
		if schedulerExited := scheduler != nil && scheduler.Exited(); (exited || schedulerExited) && r.outage.TryLock() {
			from := time.Now()
			r.check(errors.Join(r.MusterScheduler.Start(r.ctx), r.reviveMuster()))
			r.outages = append(r.outages, Outage{From: from, To: time.Now(), MusterOnly: !schedulerExited})
			r.exits++
			r.outage.Unlock()
		}
	}
}

func (r *run) borrowNode() *corev1.Node { return <-r.nodes }

func (r *run) returnNode(node *corev1.Node) { r.nodes <- node }

// collectOrphans removes the pods of nodes that are gone, as the pod garbage collector does a minute later.
func (r *run) collectOrphans() error {
	exists := map[string]bool{"": true}
	pods := Current(r.observer, func(*corev1.Pod) bool { return true })
	for _, node := range Current(r.observer, func(*corev1.Node) bool { return true }) {
		exists[node.Name] = true
	}
	var orphans []client.Object
	for _, pod := range pods {
		if !exists[pod.Spec.NodeName] {
			orphans = append(orphans, pod.DeepCopy())
		}
	}
	return r.insist(orphans, func(o client.Object) error {
		err := r.Objects.Delete(r.ctx, o, client.GracePeriodSeconds(0), client.Preconditions{UID: new(o.GetUID())})
		if apierrors.IsConflict(err) {
			return nil
		}
		return client.IgnoreNotFound(err)
	})
}

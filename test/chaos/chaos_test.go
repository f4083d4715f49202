package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the gangs, the faults and their order")
	gangCount  = flag.Int("gangs", 48, "how many gangs arrive")
	faultCount = flag.Int("faults", len(deck), "how many faults strike")
	stuckAfter = flag.Duration("stuck-after", 9*time.Minute, "how long one gang may take through all faults, of which the Job controller can lose five minutes")
)

const (
	// nodes have GPUs from a device plugin, and deviceNodes from a DRA driver.
	nodes, deviceNodes = 12, 3
	// inFlight gangs ask for about twice the cluster, so there is a queue once the calm ones have passed.
	inFlight    = 16
	bindTimeout = 15 * time.Second
	// reconnect is how long the watches of Kubernetes' own components can take to come back after an outage.
	// client-go waits before it watches again, and again before it lists. Each wait doubles, up to a minute.
	reconnect = time.Minute
	// longReconnect is for the cluster's own scheduler, which lives through every outage, so that both waits reach a minute.
	longReconnect = 2 * time.Minute
	// stale is more than the longest fault that delays a watch or a write.
	stale = 6 * time.Second
)

func TestMain(m *testing.M) {
	// A faster controller manager lets more gangs meet each fault.
	ct.Main(m, cluster.Options{ControlPlane: controlplane.Options{FastManager: true}, PatientFilter: true, Replicas: 2, Flags: []string{
		"--bind-timeout=" + bindTimeout.String(), "--termination-timeout=5s", "--restart-delay=200ms",
		// New gangs never stop coming, so one that may be passed for days would count as stuck.
		"--max-deferral=1m",
		// So few that the ports of different gangs often clash.
		"--host-port-range=20000-20199",
	}})
}

// run is one chaos run. Its first error ends it.
type run struct {
	*ct.Scope
	ctx      context.Context
	abort    context.CancelCauseFunc
	observer *Observer
	urgent   string
	// nodes has those that no fault is using.
	nodes    chan *corev1.Node
	struck   atomic.Int64
	draining atomic.Bool
	orphans  orphans
	claims   []Claim

	// outage is held during one, and guards the fields below.
	outage  sync.Mutex
	outages []Outage
	exits   int
}

func (r *run) check(err error) {
	if err != nil {
		r.abort(err)
	}
}

// pause is how long a fault or a pod lasts. Nothing is expected to have happened after it.
func (r *run) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

func TestChaos(t *testing.T) {
	r := &run{Scope: ct.Serial(t), nodes: make(chan *corev1.Node, nodes)}
	r.ctx, r.abort = context.WithCancelCause(t.Context())
	defer r.abort(nil)
	r.observer, r.urgent = Observe(t.Context(), r.Client, r.Namespace), r.PriorityClass(100)
	for _, node := range r.Node("n").Nodes(nodes) {
		r.AddNodes(node)
		r.returnNode(node)
	}
	r.Must(r.AddDevices(t.Context(), cluster.GPUDriver, 8, r.AddNodes(r.Node("dra").GPUs(0).Nodes(deviceNodes)...)...))
	for _, gpus := range gpuCounts {
		r.GPUTemplate(gpus)
	}
	r.Create(cluster.NewStorageClass(r.Namespace))
	go r.provisionSlowly()
	go r.sweepOrphans()
	r.fillCluster("warm-up")
	idle := r.idleGoroutines()

	random := rand.New(rand.NewPCG(*seed, 0))
	workloads := make([]workload, *gangCount)
	for i := range workloads {
		if workloads[i] = drawWorkload(random, i); i < len(workloads)/4 {
			workloads[i].calm()
		}
	}
	started := time.Now()
	r.play(random, workloads, drawFaults(random, *faultCount))
	if err := context.Cause(r.ctx); err != nil {
		t.Errorf("invariant %d: %v", NothingLeft, err)
	}
	// The history is judged also if the checks of the end stop the test.
	defer r.judge(workloads, started)
	if !t.Failed() {
		r.checkNothingLeft(idle)
	}
}

// play returns when every gang has left and every fault is over. The last fifth
// of the gangs brings no new fault, so that a leak has a process to show in.
func (r *run) play(random *rand.Rand, workloads []workload, faults []fault) {
	supervising, stop := context.WithCancel(r.ctx)
	var supervisor, running sync.WaitGroup
	supervisor.Go(func() { r.superviseMuster(supervising) })
	rival := ct.NewScope(r.T, r.Cluster)
	running.Go(func() { r.check(r.playTeams(rival)) })
	slots := make(chan int, inFlight)
	for slot := range inFlight {
		slots <- slot
	}
	dealt := 0
	for i := 0; i < len(workloads) && r.ctx.Err() == nil; i++ {
		slot := <-slots
		running.Go(func() {
			r.check(workloads[i].play(r, slot))
			slots <- slot
		})
		other := r.Pod(fmt.Sprint("other-", i)).Request(corev1.ResourceCPU, "1")
		if random.IntN(2) == 0 {
			other = other.GPUs(1)
		}
		running.Go(func() { r.check(playOther(r, other)) })

		for ; dealt < len(faults) && dealt*len(workloads)*4/5/len(faults) <= i; dealt++ {
			fault, random := faults[dealt], rand.New(rand.NewPCG(*seed, uint64(dealt)+1))
			if fault.outage {
				r.outage.Lock()
			}
			r.T.Logf("%s  gang %d, fault %d: %s", time.Now().Format("15:04:05.000"), i, dealt+1, fault.name)
			running.Go(func() {
				if fault.outage {
					defer r.outage.Unlock()
				}
				r.check(fault.strike(r, random))
			})
		}
	}
	r.draining.Store(true)
	running.Wait()
	stop()
	supervisor.Wait()
}

// excuses are the faults that end a gang of bare pods, perhaps before all its ranks have started.
var excuses = []gang.Reason{
	gang.ReasonNodeLost, gang.ReasonBindFailed, gang.ReasonPreempted, gang.ReasonMemberFailed, gang.ReasonMemberDeleted, gang.ReasonMemberEvicted,
}

// lastAttempt matches the two causes for which a Job is not restarted.
var lastAttempt = regexp.MustCompile(`max-restarts \(3\) is spent|never reruns`)

// jobFailures has the message of each workload whose Job failed.
func jobFailures(history History) map[string]string {
	messages := map[string]string{}
	for _, change := range history.Changes {
		if job, ok := change.Object.(*batchv1.Job); ok {
			if i := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailed }); i >= 0 {
				messages[job.Labels[LabelWorkload]] = job.Status.Conditions[i].Message
			}
		}
	}
	return messages
}

func (r *run) judge(workloads []workload, started time.Time) {
	history := r.observer.History()
	verdict := Judge(history, Limits{
		PartlyBound: bindTimeout + reconnect, Unscheduled: longReconnect, Preemption: reconnect, Unbound: reconnect, Stale: stale, Outages: r.outages, Claims: r.claims,
	})
	whole, cutShort := 0, map[gang.Reason]int{}
	failedJobs := jobFailures(history)
	for _, w := range workloads {
		message, jobFailed := failedJobs[w.id]
		switch reason := verdict.Failed[w.id]; {
		case jobFailed && w.leavesAfter == 0 && !lastAttempt.MatchString(message):
			r.T.Errorf("invariant %d: %+v could have restarted, but its Job failed: %s", NothingLeft, w, message)
		case verdict.Whole[w.id]:
			whole++
		case w.leavesAfter > 0 || context.Cause(r.ctx) != nil:
		case jobFailed, w.kind == bare && slices.Contains(excuses, reason):
			cutShort[reason]++
		default:
			r.T.Errorf("invariant %d: %+v never ran whole, and its record gave the reason %q", NothingLeft, w, reason)
		}
	}
	for _, violation := range verdict.Violations {
		r.T.Error(violation)
	}
	if whole == 0 || verdict.Environments == 0 || verdict.Others == 0 || verdict.Allocations == 0 || verdict.Gateless == 0 || verdict.Completions == 0 {
		r.T.Error("the observer had nothing to judge")
	}
	r.T.Logf(`seed %d, %s, %d violations
gangs: %d submitted, %d ran whole, cut short by a fault %v, the rest withdrawn; %d attempts, %d Jobs failed
faults: %d, with %d outages, %d replicas that exited, and %d requests or watch events struck
observed: %d changes with %d gaps, %d environments, %d pods outside gangs, %d pods that the garbage collector left
judged: %d evictions, of which a fault came near %d, and %d came during the %d claims of another team; %d starts behind a head; %d allocated claims; %d unrouted pods; %d members without a gate
outcomes: %d Complete Jobs judged; %d pods exited with 0 after they were told to stop
longest, without outages: partly bound %s, a pod outside gangs unscheduled %s, devices without a node %s`,
		*seed, time.Since(started).Round(time.Second), len(verdict.Violations),
		len(workloads), whole, cutShort, verdict.Attempts, len(failedJobs),
		*faultCount, len(r.outages), r.exits, r.struck.Load(),
		len(history.Changes), len(history.Gaps), verdict.Environments, verdict.Others, r.orphans.swept.Load(),
		verdict.Evictions, verdict.Excused, verdict.Reclaimed, len(r.claims), verdict.Backfills, verdict.Allocations, verdict.Unrouted, verdict.Gateless, verdict.Completions, verdict.PoliteExits,
		verdict.LongestPartlyBound.Round(time.Millisecond), verdict.LongestOthers.Round(time.Millisecond), verdict.LongestHeld.Round(time.Millisecond))
	if r.T.Failed() {
		r.keepEvidence(history)
	}
}

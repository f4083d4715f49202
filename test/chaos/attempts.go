package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/simnode"
)

type attemptKey struct{ workload, run, number string }

// attempt is the pods that were bound as one start of a gang.
type attempt struct {
	attemptKey
	gang string
	// least is below size for an elastic gang.
	size, least int
	// members has the last version of each, also of those that are gone.
	members map[types.UID]*corev1.Pod
	ranks   map[int]types.UID
	started map[types.UID]bool
	// master is the address and port that the first member could have started with.
	master string
	// partly is since when the attempt has been partly bound, or zero.
	partly time.Time
	// gapped attempts may have had pods that the observer never saw.
	gapped  bool
	evicted bool
}

func (a *attempt) String() string {
	return fmt.Sprintf("gang %s (workload %s, run %q, attempt %q)", a.gang, a.workload, a.run, a.number)
}

func (j *judge) attemptOf(pod *corev1.Pod) *attempt {
	key := attemptKey{pod.Labels[LabelWorkload], pod.Annotations[gang.AnnotationRun], pod.Annotations[gang.AnnotationAttempt]}
	if a := j.open[key]; a != nil {
		return a
	}
	i := slices.IndexFunc(j.attempts, func(a *attempt) bool { return a.attemptKey == key })
	if i < 0 {
		size, _ := strconv.Atoi(pod.Labels[LabelSize]) // Without one, every rank is out of range.
		least, _ := strconv.Atoi(pod.Labels[LabelMinSize])
		i, j.attempts = len(j.attempts), append(j.attempts, &attempt{
			attemptKey: key, gang: pod.Annotations[gang.AnnotationGang], size: size, least: cmp.Or(least, size),
			members: map[types.UID]*corev1.Pod{}, ranks: map[int]types.UID{}, started: map[types.UID]bool{},
		})
	}
	j.open[key], j.workloads[key.run] = j.attempts[i], key.workload
	return j.attempts[i]
}

// checkMember checks a bound member for RanksAgree and NoBadValue.
func (j *judge) checkMember(pod *corev1.Pod) {
	a := j.attemptOf(pod)
	a.members[pod.UID] = pod
	text := pod.Annotations[gang.AnnotationRank]
	rank, err := strconv.Atoi(text)
	switch holder, taken := a.ranks[rank]; {
	case err != nil || rank < 0 || rank >= a.size:
		j.violate(RanksAgree, a.String(), "of %d has %s bound with the rank %q", a.size, pod.Name, text)
	case taken && holder != pod.UID && a.least < a.size && !j.live(pod):
	case taken && holder != pod.UID && (a.least == a.size || j.live(a.members[holder])):
		j.violate(RanksAgree, a.String(), "has rank %d in both %s and %s", rank, a.members[holder].Name, pod.Name)
	default:
		a.ranks[rank] = pod.UID
	}
	if hasStarted(pod) {
		a.started[pod.UID] = true
		j.Whole[a.workload] = j.Whole[a.workload] || len(a.started) >= a.least
	}
	if wasEvicted(pod) {
		j.noteEviction(a)
	}
	j.checkEnvironment(a, pod)
}

func hasStarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.ContainerID != "" })
}

// checkRecord checks the members that read a record again, as its values may have changed under them.
func (j *judge) checkRecord(record *corev1.ConfigMap, deleted bool) {
	decoded, err := gang.DecodeRecord(record.Data)
	before := j.decoded[record.Name]
	if j.records[record.Name] == nil {
		delete(j.decoded, record.Name)
	}
	if err != nil || deleted {
		return
	}
	j.decoded[record.Name] = decoded
	if decoded.Phase == gang.Starting && (before == nil || before.Phase != gang.Starting) {
		j.notePassing(decoded)
	}
	if workload, known := j.workloads[decoded.State.Run]; known && decoded.Phase == gang.Failed {
		j.Failed[workload] = decoded.Reason
	}
	for _, a := range j.open {
		if a.gang != decoded.Gang {
			continue
		}
		if makesWay(decoded) && before != nil && before.Phase.Active() && a.run == before.State.Run && a.number == strconv.Itoa(before.Attempt) {
			j.noteEviction(a)
		}
		runs := decoded.Phase == gang.Running && a.run == decoded.State.Run && a.number == strconv.Itoa(decoded.Attempt)
		if runs && !a.gapped && j.certain && len(a.ranks) < a.least {
			j.violate(RanksAgree, a.String(), "of %d is Running with the ranks %v", a.size, slices.Sorted(maps.Keys(a.ranks)))
		}
		for _, pod := range a.members {
			j.checkEnvironment(a, pod)
		}
	}
}

// checkEnvironment resolves a pod's variables as its kubelet would at this
// instant, whether or not one happened to, and compares them with the attempt's pods.
func (j *judge) checkEnvironment(a *attempt, pod *corev1.Pod) {
	couldStart := j.live(pod) && (!hasStarted(pod) || pod.Spec.RestartPolicy != corev1.RestartPolicyNever)
	if !couldStart || !j.certain {
		return
	}
	// A kubelet knows the pod's own addresses before the API does.
	addressed := *pod
	addressed.Status.PodIP, addressed.Status.HostIP = "known", "known"
	env, err := simnode.Resolve(&addressed, &pod.Spec.Containers[0], simnode.Sources{ConfigMap: j.readRecord})
	if err != nil {
		return
	}
	j.Environments++
	for name, value := range env {
		if value == "" {
			j.violate(NoBadValue, pod.Name, "could start with an empty %s", name)
		}
	}
	want := simnode.Env{"MUSTER_RUN": a.run, "MUSTER_ATTEMPT": a.number, "MUSTER_RANK": pod.Annotations[gang.AnnotationRank]}
	maps.Copy(want, j.masterOf(a))
	for name, value := range want {
		if env[name] != value {
			j.violate(NoBadValue, pod.Name, "of %s could start with %s=%s instead of %s", a, name, env[name], value)
		}
	}
	master := env["MUSTER_MASTER_ADDR"] + " " + env["MUSTER_MASTER_PORT"]
	if a.master == "" {
		a.master = master
	}
	if master != a.master || env["MUSTER_SIZE"] != strconv.Itoa(a.size) {
		j.violate(RanksAgree, a.String(), "of %d with the master %s gives %s the size %s and the master %s", a.size, a.master, pod.Name, env["MUSTER_SIZE"], master)
	}
}

// masterOf is as much of the master's address as the pod of rank 0 shows.
func (j *judge) masterOf(a *attempt) simnode.Env {
	leader := a.members[a.ranks[0]]
	if leader == nil {
		return nil
	}
	ports := leader.Spec.Containers[0].Ports
	switch {
	case leader.Spec.Subdomain != "":
		return simnode.Env{"MUSTER_MASTER_ADDR": fmt.Sprintf("%s.%s.%s.svc.cluster.local", leader.Spec.Hostname, leader.Spec.Subdomain, leader.Namespace)}
	case len(ports) == 0:
		return simnode.Env{"MUSTER_MASTER_ADDR": leader.Status.PodIP}
	}
	env := simnode.Env{"MUSTER_MASTER_PORT": fmt.Sprint(ports[0].HostPort)}
	if node := j.nodes[leader.Spec.NodeName]; node != nil && len(node.Status.Addresses) > 0 {
		env["MUSTER_MASTER_ADDR"] = node.Status.Addresses[0].Address
	}
	return env
}

func (j *judge) readRecord(name string) (map[string]string, error) {
	if record := j.records[name]; record != nil {
		return record.Data, nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), name)
}

// live pods hold room and are not on their way out.
func (j *judge) live(pod *corev1.Pod) bool {
	return j.pods[pod.UID] != nil && pod.DeletionTimestamp == nil && !ended(pod) && j.nodes[pod.Spec.NodeName] != nil
}

// timeAttempts checks WholeOrNothing. An attempt is partly bound while some of
// its ranks are live and another is neither live nor has succeeded.
func (j *judge) timeAttempts() {
	for key, a := range j.open {
		a.gapped = a.gapped || !j.certain
		if !a.partly.IsZero() {
			lasted := j.limits.charged(a.partly, j.now, true)
			j.LongestPartlyBound = max(j.LongestPartlyBound, lasted)
			if lasted > j.limits.PartlyBound {
				j.violate(WholeOrNothing, a.String(), "has been partly bound for %s", lasted)
			}
		}
		exist, live, succeeded := 0, 0, 0
		for _, pod := range a.members {
			if j.pods[pod.UID] != nil {
				exist++
			}
			if j.live(pod) {
				live++
			} else if pod.Status.Phase == corev1.PodSucceeded {
				succeeded++
			}
		}
		if live == 0 || live+succeeded >= a.least {
			a.partly = time.Time{}
		} else if a.partly.IsZero() {
			a.partly = j.now
		}
		if exist == 0 {
			delete(j.open, key)
		}
	}
}

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/process"
)

type kind string

const (
	job        kind = "job"
	service    kind = "set"
	bare       kind = "pods"
	deployment kind = "web"
)

// labelRevision changes in a rollout.
const labelRevision = "chaos/revision"

var gpuCounts = []int{1, 1, 2, 4, 8}

// workload is one random gang. All that is random about it is drawn before the run.
type workload struct {
	id         string
	kind       kind
	size, gpus int
	address    string
	// minSize is 0 unless it is elastic.
	minSize int
	// claims are GPUs through DRA. A service that rolls gets a new revision once it runs.
	urgent, claims, volumes, rolls, surges bool
	// ownName reports that no earlier gang has had its name.
	ownName bool
	script  string
	// leavesAfter is when it is deleted, whatever its state. With zero it stays until it has run.
	leavesAfter time.Duration
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func drawWorkload(random *rand.Rand, id int) workload {
	w := workload{
		id: fmt.Sprint(id), kind: pick(random, job, job, job, job, job, bare, bare, bare, service, deployment),
		size: pick(random, 1, 2, 2, 3, 4, 4, 6, 8), gpus: pick(random, gpuCounts...),
		address: pick(random, "pod-ip", "pod-ip", "host-network", "host-ports", "dns"),
		urgent:  random.IntN(6) == 0, script: fmt.Sprintf("sleep %.1f", 0.2+2*random.Float64()),
		volumes: random.IntN(8) == 0, rolls: random.IntN(3) > 0, surges: random.IntN(3) > 0,
	}
	switch n := random.IntN(10); {
	case n < 2:
		w.claims, w.size = true, min(w.size, deviceNodes*8/w.gpus)
	case n < 4 && w.kind != deployment:
		// It needs most of the cluster, so it waits at the head of the queue or preempts.
		w.size, w.gpus, w.address = nodes-1-random.IntN(3), 8, "pod-ip"
	}
	if random.IntN(5) == 0 && w.size > 2 && (w.kind == job || w.kind == service) {
		w.minSize = w.size / 2
	} else if random.IntN(6) == 0 {
		// The last rank crashes in the first attempt, and the others wait for it as they would in a collective.
		w.script = "if [ $MUSTER_ATTEMPT = 0 ]; then [ $MUSTER_RANK -eq $((MUSTER_SIZE - 1)) ] && sleep 0.5 && exit 1; sleep 3600; fi; " + w.script
	}
	if w.kind == job && id%3 > 0 {
		w.script = "trap 'exit 0' TERM; " + w.script
	}
	if w.kind == service || w.kind == deployment {
		w.script += "; exec sleep 3600"
	}
	if random.IntN(5) == 0 {
		w.leavesAfter = time.Duration(1+random.IntN(3000)) * time.Millisecond
		if random.IntN(4) == 0 {
			w.size, w.gpus = nodes+2, 8
		}
	}
	return w
}

// calm makes a workload one that needs no gate, and of which so many fit that there is seldom a queue.
func (w *workload) calm() {
	w.size, w.gpus, w.minSize, w.claims, w.volumes, w.ownName = min(w.size, 4), 1, 0, false, false, true
	if w.address != "dns" {
		w.address = "pod-ip"
	}
}

func (w workload) objects(r *run, name string) (objects []client.Object) {
	members := r.Gang(name).Label(LabelWorkload, w.id).Label(LabelSize, fmt.Sprint(w.size)).Label(labelRevision, "1").Shell(w.script).Set("ttl", "3s")
	if w.claims {
		members = members.Claim(fmt.Sprint("gpus-", w.gpus))
	} else {
		members = members.GPUs(w.gpus)
	}
	if w.volumes {
		members = members.Scratch(r.Namespace)
	}
	if w.minSize > 0 {
		members = members.Label(LabelMinSize, fmt.Sprint(w.minSize)).Set("min-size", fmt.Sprint(w.minSize))
	}
	switch w.address {
	case "host-network":
		members = members.HostNetwork()
	case "host-ports":
		members = members.Set("host-ports", "3")
	default:
		members = members.Set("address", w.address)
	}
	if w.urgent {
		members = members.Priority(r.urgent)
	}
	switch w.kind {
	case job:
		if w.leavesAfter > 0 {
			// The Job controller keeps its expectations by name. A Job that is deleted while its pods are being
			// made can leave the next of that name without pods for minutes, so this one shares only the gang's.
			members = members.Name(name + "-" + w.id).Gang(name)
		}
		return []client.Object{members.Job(w.size, func(j *batchv1.Job) { j.Labels = map[string]string{LabelWorkload: w.id} })}
	case service:
		return []client.Object{members.StatefulSet(w.size, func(s *appsv1.StatefulSet) {
			// Or it would adopt the pods that the last StatefulSet of this name left.
			s.Spec.Selector.MatchLabels[LabelWorkload] = w.id
		})}
	case deployment:
		return []client.Object{members.Deployment(w.size, func(d *appsv1.Deployment) {
			if d.Spec.Selector.MatchLabels[LabelWorkload] = w.id; w.surges {
				all, none := intstr.FromString("100%"), intstr.FromInt32(0)
				d.Spec.Strategy = appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &all, MaxUnavailable: &none}}
			}
		})}
	}
	for _, pod := range members.Pods(w.size) {
		pod.Name += "-" + w.id
		objects = append(objects, pod)
	}
	return objects
}

// play submits the workload, waits and deletes it. The gang's name comes from its
// slot, so it is deleted and applied again many times, often over an old run's pods.
func (w workload) play(r *run, slot int) error {
	name := fmt.Sprintf("%s%d", w.kind, slot)
	if w.ownName {
		name = fmt.Sprintf("calm-%s%s", w.kind, w.id)
	}
	objects := w.objects(r, name)
	err := r.create(objects...)
	if err == nil && w.leavesAfter > 0 {
		r.pause(w.leavesAfter)
	} else if err == nil {
		err = process.Poll(r.ctx, *stuckAfter, func(context.Context) error { return w.hasRun(r.observer, "1") })
		if err == nil && w.rolls && (w.kind == service || w.kind == deployment) {
			err = w.roll(r, objects[0])
		}
	}
	if err != nil {
		return fmt.Errorf("gang %s (%+v): %w", name, w, err)
	}
	if err := r.delete(objects...); err != nil {
		return err
	}
	r.orphans.ownerDeleted(w.id)
	return nil
}

func (w workload) roll(r *run, owner client.Object) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"labels":{%q:"2"}}}}}`, labelRevision))
	if err := r.insist([]client.Object{owner}, func(o client.Object) error { return r.Objects.Patch(r.ctx, o, patch) }); err != nil {
		return err
	}
	return process.Poll(r.ctx, *stuckAfter, func(context.Context) error { return w.hasRun(r.observer, "2") })
}

// provisionSlowly makes each volume a few seconds after it is asked for.
func (r *run) provisionSlowly() {
	for ; r.ctx.Err() == nil; r.pause(time.Second) {
		var claims corev1.PersistentVolumeClaimList
		if r.Objects.List(r.ctx, &claims, client.InNamespace(r.Namespace)) != nil {
			continue
		}
		r.pause(2 * time.Second)
		for i := range claims.Items {
			if cluster.WantsVolume(&claims.Items[i]) {
				_ = r.Provision(r.ctx, &claims.Items[i]) // The claim is found again.
			}
		}
	}
}

func (w workload) hasRun(o *Observer, revision string) error {
	// In this order, or a pod that is first seen between the two would count as gone.
	seen := w.kind == bare && o.everSaw(w.id)
	pods := Current(o, func(p *corev1.Pod) bool {
		return p.Labels[LabelWorkload] == w.id && p.Labels[labelRevision] == revision
	})
	switch w.kind {
	case job:
		jobs := Current(o, func(j *batchv1.Job) bool { return j.Labels[LabelWorkload] == w.id })
		if len(jobs) == 0 || !finished(jobs[0]) {
			return errors.New("its Job has not finished")
		}
		if *jobs[0].Spec.Suspend {
			return errors.New("its Job is left suspended")
		}
	case service, deployment:
		if n := len(ct.Where(pods, ct.Running)); n < cmp.Or(w.minSize, w.size) {
			return fmt.Errorf("%d pods run", n)
		}
	case bare:
		if !seen || len(ct.Where(pods, ct.Ended)) < len(pods) {
			return errors.New("it has pods that have not ended")
		}
	}
	return nil
}

// everSaw tells a workload whose pods are all gone from one whose pods are yet to be seen.
func (o *Observer) everSaw(workload string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, change := range slices.Backward(o.history.Changes) {
		if change.Object.GetLabels()[LabelWorkload] == workload {
			return true
		}
	}
	return false
}

func finished(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
	})
}

// playOther runs a pod that is in no gang for a moment.
func playOther(r *run, pod cluster.PodBuilder) error {
	object := pod.Pod()
	if err := r.create(object); err != nil {
		return err
	}
	err := process.Poll(r.ctx, *stuckAfter, func(context.Context) error {
		if len(Current(r.observer, func(p *corev1.Pod) bool { return p.Name == object.Name && ct.Bound(p) })) == 0 {
			return fmt.Errorf("pod %s is not scheduled", object.Name)
		}
		return nil
	})
	r.pause(time.Second)
	return errors.Join(err, r.delete(object))
}

// create and delete insist, as a user would while the API server or the webhook is away.
func (r *run) create(objects ...client.Object) error {
	return r.insist(objects, func(o client.Object) error { return client.IgnoreAlreadyExists(r.Objects.Create(r.ctx, o)) })
}

func (r *run) delete(objects ...client.Object) error {
	return r.insist(objects, func(o client.Object) error {
		return client.IgnoreNotFound(r.Objects.Delete(r.ctx, o, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
}

func (r *run) insist(objects []client.Object, write func(client.Object) error) error {
	for _, object := range objects {
		if err := process.Poll(r.ctx, *stuckAfter, func(context.Context) error { return write(object) }); err != nil {
			return err
		}
	}
	return nil
}

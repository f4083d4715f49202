package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
)

const (
	applyManifests = "Install Muster, or restore what is missing with Helm or `muster manifests`. Give the values that it was installed with, or they are reset."
	pollInterval   = 200 * time.Millisecond
)

func (e *exam) replicas(ctx context.Context) Finding {
	if e.hook != nil && e.hook.URL != nil {
		return unchecked("", "Muster runs outside the cluster, at %s", *e.hook.URL)
	}
	server, err := e.Client.AppsV1().Deployments(e.home).Get(ctx, installName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fault(applyManifests, "there is no Deployment %s/%s", e.home, installName)
	} else if err != nil {
		return unreadable("Deployments in "+e.home, err)
	}
	e.server = server
	ready, wanted := server.Status.ReadyReplicas, ptr.Deref(server.Spec.Replicas, 1)
	describe := fmt.Sprintf("See why with `kubectl -n %s describe pods`. A pod that cannot mount its Secret waits for cert-manager.", e.home)
	if finding, refused := refusedPods(server); refused {
		return finding
	}
	switch {
	case wanted == 0:
		return fault(fmt.Sprintf("Run `kubectl -n %s scale deployment %s --replicas=2`.", e.home, installName), "Muster is scaled to 0")
	case ready == 0:
		return fault(describe, "0 of %d ready", wanted)
	case ready < wanted:
		return warning(describe, "%d of %d ready", ready, wanted)
	}
	return ok("%d of %d ready", ready, wanted)
}

// refusedPods explains a Deployment that lacks replicas because admission refuses them.
func refusedPods(d *appsv1.Deployment) (finding Finding, refused bool) {
	i := slices.IndexFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue
	})
	if i < 0 || d.Status.ReadyReplicas >= ptr.Deref(d.Spec.Replicas, 1) {
		return Finding{}, false
	}
	message, remedy := d.Status.Conditions[i].Message, "Let the namespace admit them. With hostNetwork that takes the Pod Security level privileged."
	if strings.Contains(message, "security context constraint") {
		remedy = "OpenShift chooses the user ID itself: render the manifests with --api-versions security.openshift.io/v1."
	}
	return fault(remedy, "the pods of %s cannot be created: %s", d.Name, message), true
}

func (e *exam) leader(ctx context.Context) Finding {
	leases := e.Client.CoordinationV1().Leases(e.home)
	lease, err := leases.Get(ctx, installName, metav1.GetOptions{})
	remedy := e.readLogs(installName) + " A replica needs the right to update Leases there."
	switch {
	case apierrors.IsNotFound(err) && e.answered && !e.electsLeader():
		return unchecked("", "there is no Lease %s/%s, as is right for one replica without --leader-elect", e.home, installName)
	case apierrors.IsNotFound(err):
		return fault(remedy, "there is no Lease %s/%s, so no replica has ever led", e.home, installName)
	case err != nil:
		return unreadable("Leases in "+e.home, err)
	}
	// This machine's clock may be wrong, so a lease that looks lapsed is given time to be renewed.
	first := lease.Spec.RenewTime
	err = wait.PollUntilContextTimeout(ctx, pollInterval, e.Patience, true, func(ctx context.Context) (bool, error) {
		if latest, err := leases.Get(ctx, installName, metav1.GetOptions{}); err == nil {
			lease = latest
		}
		return holder(lease) != "" && (!lapsed(lease, time.Now()) || !lease.Spec.RenewTime.Equal(first)), nil
	})
	if err != nil {
		return fault(remedy, "nobody renews the Lease %s/%s, so no gang starts", e.home, installName)
	}
	return ok("%s", holder(lease))
}

func (e *exam) electsLeader() bool {
	return e.server != nil && slices.ContainsFunc(e.server.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.Contains(c.Args, "--leader-elect") || slices.Contains(c.Args, "--leader-elect=true")
	})
}

// holder is the name of the replica, without the suffix that tells its restarts apart.
func holder(lease *coordinationv1.Lease) string {
	name, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return name
}

func lapsed(lease *coordinationv1.Lease, now time.Time) bool {
	term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return lease.Spec.RenewTime == nil || now.After(lease.Spec.RenewTime.Add(term))
}

func (e *exam) readLogs(deployment string) string {
	return fmt.Sprintf("Read `kubectl -n %s logs deployment/%s`.", e.home, deployment)
}

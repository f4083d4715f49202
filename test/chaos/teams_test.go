package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/process"
)

// playTeams makes the run's gangs one team, which borrows. A rival has a guarantee that changes, and keeps claiming all of it.
func (r *run) playTeams(rival *ct.Scope) error {
	file := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: teams.ConfigMap}}
	if err := r.create(file); err != nil {
		return err
	}
	for round := 0; !r.draining.Load() && r.ctx.Err() == nil; round++ {
		size := 3 + 3*(round%2)
		file.ResourceVersion, file.Data = "", map[string]string{teams.Key: fmt.Sprintf(
			"{reclaimGrace: 3s, teams: [{name: main, namespaces: [%s], weight: 2}, {name: rival, namespaces: [%s], guarantee: {nvidia.com/gpu: %d}}]}", r.Namespace, rival.Namespace, 8*size)}
		if err := r.insist([]client.Object{file}, func(o client.Object) error { return r.Objects.Update(r.ctx, o) }); err != nil {
			return err
		}
		if err := r.claim(rival, fmt.Sprint("owed-", round), size); err != nil {
			return err
		}
		r.pause(8 * time.Second)
	}
	return r.delete(file)
}

// claim runs one gang of the rival, and notes for how long it had the right to evict.
func (r *run) claim(rival *ct.Scope, name string, size int) error {
	var pods []client.Object
	for _, pod := range rival.Gang(name).GPUs(8).Select(ct.PoolLabel, r.Namespace).Set("ttl", "0s").Pods(size) {
		pods = append(pods, pod)
	}
	from := time.Now()
	if err := r.create(pods...); err != nil {
		return err
	}
	err := process.Poll(r.ctx, *stuckAfter, func(ctx context.Context) error {
		var list corev1.PodList
		if err := r.Objects.List(ctx, &list, client.InNamespace(rival.Namespace), client.MatchingLabels{cluster.AppLabel: name}); err != nil {
			return err
		}
		if slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return waits(&pod) }) {
			return fmt.Errorf("%s fits its guarantee, and still waits", name)
		}
		return nil
	})
	r.claims = append(r.claims, Claim{from, time.Now()})
	r.pause(time.Second)
	return errors.Join(err, r.delete(pods...))
}

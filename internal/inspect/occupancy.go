package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// occupancy is by node and then by gang. The zero key is for pods of no gang.
type occupancy map[string]map[gang.Key]*Holder

func (s *Source) occupancy(ctx context.Context, namespace string, claimed *deviceView) (occupancy, error) {
	held := occupancy{}
	live := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
	err := each(ctx, s.Client.CoreV1().Pods(namespace).List, live, func(pod *corev1.Pod) {
		if !claimed.add(pod) {
			held.addPod(pod, place.DemandOf(pod).Resources.Sum(s.GPUs))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("reading pods: %w", err)
	}
	if claimed.addTo(held, s.GPUs); claimed.forbidden && len(claimed.pods) > 0 {
		s.Note("You may not read all ResourceSlices, DeviceClasses and ResourceClaims, so of the GPUs that are devices this shows only those of gangs.")
	}
	err = each(ctx, s.Client.CoreV1().ConfigMaps(namespace).List, records, func(cm *corev1.ConfigMap) { held.addRetained(cm, s.GPUs) })
	if apierrors.IsForbidden(err) {
		s.Note("You may not read all records, so room that is kept for a restart shows as free.")
	} else if err != nil {
		return nil, fmt.Errorf("reading records: %w", err)
	}
	return held, nil
}

func (o occupancy) addPod(pod *corev1.Pod, count int64) {
	key, member := gangOf(pod)
	if !member {
		if key = (gang.Key{}); count == 0 {
			return
		}
	}
	h := o.holder(pod.Spec.NodeName, key)
	h.GPUs += count
	h.Pods++
	if rank, err := strconv.Atoi(pod.Annotations[gang.AnnotationRank]); member && err == nil {
		h.Ranks = append(h.Ranks, rank)
	}
}

// addRetained counts the room that no pod fills. It comes after all pods.
// The record also knows a member's claimed GPUs, which the reader may have no other way to learn.
func (o occupancy) addRetained(cm *corev1.ConfigMap, gpus []corev1.ResourceName) {
	key, ok := gangOf(cm)
	record, err := gang.DecodeRecord(cm.Data)
	if !ok || err != nil || record.Phase.Ended() {
		return
	}
	filled := map[*Holder]int64{}
	for _, a := range record.State.Assigned {
		count := a.Demand.Resources.Sum(gpus)
		if count == 0 || slices.Contains(record.State.Done, a.Rank) {
			continue
		}
		if h := o.holder(plain(a.Node), key); !slices.Contains(h.Ranks, a.Rank) {
			h.Retained += count
		} else {
			filled[h] += count
			h.GPUs = max(h.GPUs, filled[h])
		}
	}
}

func (o occupancy) holder(node string, key gang.Key) *Holder {
	if o[node] == nil {
		o[node] = map[gang.Key]*Holder{}
	}
	if o[node][key] == nil {
		o[node][key] = &Holder{Namespace: key.Namespace, Gang: plain(key.Name)}
	}
	return o[node][key]
}

func (o occupancy) on(node string) []Holder {
	holders := []Holder{}
	for _, key := range slices.SortedFunc(maps.Keys(o[node]), compareKeys) {
		slices.Sort(o[node][key].Ranks)
		holders = append(holders, *o[node][key])
	}
	if len(holders) > 1 && holders[0].Gang == "" {
		holders = append(holders[1:], holders[0])
	}
	return holders
}

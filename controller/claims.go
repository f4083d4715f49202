package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/devices"
	"github.com/muster/muster/internal/gang"
)

// releasePause follows a failed release.
const releasePause = time.Second

// releaseClaims takes their devices from members that were not bound. It goes by the
// claims alone, so it does not matter how a start ended, or under which leader.
func (t *term) releaseClaims(ctx context.Context) {
	err := each(t.cache.Releases(), func(r devices.Release) error {
		// After a conflict the next version of the claim is on its way, and is decided on afresh.
		if err := t.release(ctx, r); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("ResourceClaim %s: %w", namespacedName(r), err)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		t.Log.Error(err, "Releasing the devices of a gang that is not bound")
		t.Scheduling.WallClock.Sleep(releasePause)
	}
}

func (t *term) release(ctx context.Context, r devices.Release) error {
	type object = map[string]any
	metadata := object{"uid": r.UID, "resourceVersion": r.ResourceVersion}
	patch, subresources := object{"metadata": metadata}, []string(nil)
	switch r.Step {
	case devices.Mark:
		metadata["labels"] = object{gang.LabelRelease: "true"}
	case devices.Unmark:
		metadata["labels"] = object{gang.LabelRelease: nil}
	case devices.Deallocate:
		if bound, err := t.anyBound(ctx, r.Namespace, r.Members); bound || err != nil {
			return err
		}
		patch["status"], subresources = object{"allocation": nil, "reservedFor": nil, "devices": nil}, []string{"status"}
	}
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = t.Client.ResourceV1().ResourceClaims(r.Namespace).Patch(ctx, r.Name, types.MergePatchType, body, metav1.PatchOptions{}, subresources...)
	}
	return err
}

// anyBound asks the API server. The cache may not have seen a Binding whose reply was lost, or that the last leader wrote.
func (t *term) anyBound(ctx context.Context, namespace string, pods []string) (bool, error) {
	for _, name := range pods {
		if pod, err := t.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{}); err != nil || pod.Spec.NodeName != "" {
			return err == nil, err
		}
	}
	return false, nil
}

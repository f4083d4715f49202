package webhook

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Cluster answers what no request says of itself.
type Cluster struct {
	// Priority is the value of a PriorityClass or, with no name, the default.
	Priority  func(name string) (value int32, exists bool)
	HoldsRoom func(namespace string, owner types.UID) bool
	// Review asks the API server's authorizers.
	Review func(context.Context, authorizationv1.SubjectAccessReviewSpec) (allowed bool, err error)
	// IsMember reports whether a pod exists and is in a gang.
	IsMember func(ctx context.Context, namespace, name string, uid types.UID) (bool, error)
	// StartsAtOnce guesses whether a member that is being created needs no gate.
	StartsAtOnce func(pod *corev1.Pod, dryRun bool) bool
	// StrictMesh names the policy by which a service mesh would refuse a pod's peers, or is empty.
	StrictMesh func(*corev1.Pod) string
}

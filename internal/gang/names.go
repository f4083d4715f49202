// Package gang is the vocabulary that the rest of Muster shares: the keys that
// users write, the Spec that they add up to, and the record of a gang. It has
// no client, clock or logger.
package gang

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// Prefix starts every key that a user writes.
	Prefix = "muster.dev/"
	// Label opts a pod in.
	Label = Prefix + "gang"
	// Auto as the value of Label names the gang after the pod's controller.
	Auto = "auto"
	// Gate keeps a member from the scheduler until its gang has a plan.
	Gate = Prefix + "gang"
	// Marker is requested with quantity zero. It makes kube-scheduler leave the binding to Muster.
	Marker corev1.ResourceName = Prefix + "member"
)

// StatusPrefix starts every key that Muster writes.
const StatusPrefix = "status.muster.dev/"

// Written at admission.
const (
	// AnnotationGang holds the gang's name, with Auto resolved. A labelled pod
	// without it never passed the webhook, and is no member.
	AnnotationGang = StatusPrefix + "gang"
	// AnnotationPorts holds the pod's block of host ports, comma-separated.
	AnnotationPorts = StatusPrefix + "ports"
	// AnnotationUntracked marks a pod from which Muster has taken its Job's tracking finalizer.
	AnnotationUntracked = StatusPrefix + "untracked"
	// LabelSubdomain is what the headless Services of Muster select on.
	LabelSubdomain = StatusPrefix + "subdomain"
)

// Written with the Binding, in the same update as the pod's node.
const (
	// AnnotationRank is the rank in the whole gang.
	AnnotationRank = StatusPrefix + "rank"
	// AnnotationRun tells this run's pods from those of an earlier one under the same name.
	AnnotationRun = StatusPrefix + "run"
	// AnnotationAttempt counts the starts of a run from 0.
	AnnotationAttempt = StatusPrefix + "attempt"
	// AnnotationProcs is the number of processes of a pod whose GPUs come through ResourceClaims.
	AnnotationProcs = StatusPrefix + "procs-per-pod"
)

const (
	// AnnotationWake changes to make kube-scheduler or the kubelet look at a pod again, or the Job controller at a Job.
	AnnotationWake = StatusPrefix + "wake"
	// AnnotationSuspended marks a Job that Muster suspended and has to resume. It holds the gang's name.
	AnnotationSuspended = StatusPrefix + "suspended"
)

// LabelMember is set to "true" on Muster's Bindings and on its Evictions of
// members. It selects the admission policies that check them against the pod.
const LabelMember = StatusPrefix + "member"

// LabelRelease marks a ResourceClaim that is reserved for members without a node, and that Muster is
// about to deallocate. The admission policy that checks those pods selects on it.
const LabelRelease = StatusPrefix + "release"

// LabelManagedBy with the value Manager marks the ConfigMaps and Services that are Muster's own.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	Manager        = "muster"
)

// Key identifies a gang.
type Key struct{ Namespace, Name string }

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// RecordName is the name of a gang's ConfigMap.
func RecordName(gang string) string {
	return objectName(gang, validation.IsDNS1123Subdomain)
}

// ServiceName is the name of the headless Service, and so the subdomain, of a
// gang whose pods bring none of their own.
func ServiceName(gang string) string {
	return objectName(gang, validation.IsDNS1123Label)
}

// objectName is muster-<gang> where that is valid. Otherwise a hash keeps
// apart the gangs whose names are reduced to the same text.
func objectName(gang string, problems func(string) []string) string {
	const prefix, readable = "muster-", 40
	if len(problems(prefix+gang)) == 0 {
		return prefix + gang
	}
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(gang))
	return prefix + plain[:min(len(plain), readable)] + "-" + Digest(gang)
}

// Digest is a short stable hash of a list of strings.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}

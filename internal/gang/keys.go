package gang

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The keys that a user writes besides Label. docs/keys.md describes them.
const (
	KeySize            = Prefix + "size"
	KeyMinSize         = Prefix + "min-size"
	KeyRoles           = Prefix + "roles"
	KeyRole            = Prefix + "role"
	KeyRank            = Prefix + "rank"
	KeyFramework       = Prefix + "framework"
	KeyMode            = Prefix + "mode"
	KeyProcs           = Prefix + "procs-per-pod"
	KeyContainers      = Prefix + "containers"
	KeyAddress         = Prefix + "address"
	KeyHostPorts       = Prefix + "host-ports"
	KeyHosts           = Prefix + "hosts"
	KeyTopology        = Prefix + "topology"
	KeyPreferTopology  = Prefix + "prefer-topology"
	KeySegment         = Prefix + "segment"
	KeyPreemptible     = Prefix + "preemptible"
	KeySuccess         = Prefix + "success"
	KeyOnFailure       = Prefix + "on-failure"
	KeyMaxRestarts     = Prefix + "max-restarts"
	KeyCleanup         = Prefix + "cleanup"
	KeyTTL             = Prefix + "ttl"
	KeyMaxRuntime      = Prefix + "max-runtime"
	KeyOnTimeout       = Prefix + "on-timeout"
	KeyCrashGrace      = Prefix + "crash-grace"
	KeyStartTimeout    = Prefix + "start-timeout"
	KeyAssembleTimeout = Prefix + "assemble-timeout"
	KeyStart           = Prefix + "start"
	KeyStop            = Prefix + "stop"
	KeyProgress        = Prefix + "progress"
	KeyStallTimeout    = Prefix + "stall-timeout"
)

// Keys lists every key that a user may write on a pod.
func Keys() []string {
	return []string{
		Label, KeySize, KeyMinSize, KeyRoles, KeyRole, KeyRank, KeyFramework, KeyMode, KeyProcs,
		KeyContainers, KeyAddress, KeyHostPorts, KeyHosts, KeyTopology, KeyPreferTopology, KeySegment, KeyPreemptible,
		KeySuccess, KeyOnFailure, KeyMaxRestarts, KeyCleanup, KeyTTL, KeyMaxRuntime, KeyOnTimeout, KeyCrashGrace, KeyStartTimeout,
		KeyAssembleTimeout, KeyStart, KeyStop, KeyProgress, KeyStallTimeout,
	}
}

// Declared reports whether a key is written out, as a label or as an annotation.
func Declared(meta *metav1.ObjectMeta, key string) bool {
	return metav1.HasLabel(*meta, key) || metav1.HasAnnotation(*meta, key)
}

// DeclaredValue is the text of a key that is a label or an annotation, unchecked.
func DeclaredValue(meta *metav1.ObjectMeta, key string) string {
	return strings.TrimSpace(cmp.Or(meta.Annotations[key], meta.Labels[key]))
}

package place

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// Traits are what ties a pod to other pods: its namespace and labels, by which they select
// it, and its required anti-affinity, which keeps them away. They are immutable.
// Every pod of the cluster has them, so pods of one template share all but their index.
type Traits struct {
	shared   unique.Handle[sharedLabels]
	own      labelList
	repels   *antiAffinity // nil for most pods
	presence presence
}

type sharedLabels struct {
	namespace string
	labels    labelList
	signature signature
}

// presence decides which rules count a pod. Anti-affinity counts all, affinity all that exist, and spread those that stay.
type presence uint8

const (
	staying presence = iota
	terminating
	// expected stands for room that is kept for a pod which is not there.
	expected
)

func traitsOf(pod *corev1.Pod) *Traits {
	var shared, own []byte
	sign := signatureOf("", pod.Namespace)
	for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
		if value := pod.Labels[key]; isPerPod(key) {
			own = appendLabel(own, key, value)
		} else {
			shared, sign = appendLabel(shared, key, value), sign|signatureOf(key, value)
		}
	}
	t := &Traits{shared: unique.Make(sharedLabels{pod.Namespace, labelList(shared), sign}), own: labelList(own), repels: antiAffinityOf(pod)}
	if pod.DeletionTimestamp != nil {
		t.presence = terminating
	}
	return t
}

// isPerPod recognises the labels by which controllers number their pods. A wrong guess costs only memory or time.
func isPerPod(key string) bool {
	return strings.HasSuffix(key, "index") || strings.HasSuffix(key, "pod-name")
}

// Terminating reports whether the pod has been deleted. The receiver may be nil.
func (t *Traits) Terminating() bool { return t != nil && t.presence == terminating }

func (t *Traits) equal(other *Traits) bool {
	return t == other || t != nil && other != nil && *t == *other
}

func (t *Traits) signature() signature { return t.shared.Value().signature }

// labelList reads "app=train,role=ps,". No label can contain either mark.
type labelList string

func appendLabel(list []byte, key, value string) []byte {
	return append(append(append(append(list, key...), '='), value...), ',')
}

func (l labelList) lookup(key string) (value string, ok bool) {
	for label := range strings.SplitSeq(string(l), ",") {
		if len(label) > len(key) && label[len(key)] == '=' && label[:len(key)] == key {
			return label[len(key)+1:], true
		}
	}
	return "", false
}

// podLabels presents Traits as labels.Labels.
type podLabels Traits

func (p *podLabels) Lookup(key string) (string, bool) {
	if isPerPod(key) {
		return p.own.lookup(key)
	}
	return p.shared.Value().labels.lookup(key)
}

func (p *podLabels) Has(key string) bool {
	_, ok := p.Lookup(key)
	return ok
}

func (p *podLabels) Get(key string) string {
	value, _ := p.Lookup(key)
	return value
}

// signature is a Bloom filter of a namespace and some shared labels. It lets a scan
// pass over nearly every pod that a selector does not match, with one comparison.
type signature uint64

var signatureSeed = maphash.MakeSeed()

func signatureOf(key, value string) signature {
	hash := maphash.Comparable(signatureSeed, [2]string{key, value})
	return 1<<(hash%64) | 1<<(hash/64%64)
}

func (s signature) covers(other signature) bool { return s&other == other }

package wire

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// DefaultPort is what a member without host ports listens on.
const DefaultPort = 29500

// CompletedAddress stands in lists for a member whose Job completed in an earlier attempt. No such name resolves.
const CompletedAddress = "completed.invalid"

// Annotations of a Binding, besides those in package gang and the frameworks' own.
const (
	annotationIndex = gang.StatusPrefix + "role-index"
	// annotationAddress is how peers reach the pod, unless that is its pod IP.
	annotationAddress = gang.StatusPrefix + "address"
)

// Peer is one member as the others reach it.
type Peer struct {
	Spec *gang.Spec
	// Address is empty while it is unknown.
	Address string
	// Ports is the pod's block of host ports.
	Ports []int32
	// Port is the user's own choice, such as MASTER_PORT, or 0.
	Port int32
}

// PeerOf reads all but Address from an admitted pod.
func PeerOf(pod *corev1.Pod, spec *gang.Spec) Peer {
	peer := Peer{Spec: spec, Port: chosenPort(pod, spec)}
	for text := range strings.SplitSeq(pod.Annotations[gang.AnnotationPorts], ",") {
		if port := parsePort(text); port != 0 {
			peer.Ports = append(peer.Ports, port)
		}
	}
	return peer
}

// chosenPort is the port that the user wrote into a wired container's env, or 0.
func chosenPort(pod *corev1.Pod, spec *gang.Spec) int32 {
	for _, name := range slices.Concat(frameworkOf(spec).portVariables, []string{masterPortVariable}) {
		if entry := userVariable(pod, spec, name); entry != nil && parsePort(entry.Value) != 0 {
			return parsePort(entry.Value)
		}
	}
	return 0
}

// parsePort is 0 for anything but a port.
func parsePort(text string) int32 {
	if text = strings.TrimSpace(text); text == "" {
		return 0
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}

// port is what the member listens on.
func (p *Peer) port() string {
	switch {
	case p.Port != 0:
		return strconv.Itoa(int(p.Port))
	case len(p.Ports) > 0:
		return strconv.Itoa(int(p.Ports[0]))
	}
	return strconv.Itoa(DefaultPort)
}

func (p *Peer) host() string { return p.Address }

func (p *Peer) endpoint() string { return net.JoinHostPort(p.Address, p.port()) }

// Gang is one attempt of a gang, as far as it is known.
type Gang struct {
	Spec          *gang.Spec
	Run           string
	Attempt, Size int
	// Deadline is when max-runtime is up, or zero.
	Deadline time.Time
	// Peers is indexed by rank, and nil for a rank that an elastic gang lacks.
	Peers []*Peer
}

// peer is nil for a rank that the gang lacks.
func (g *Gang) peer(rank int) *Peer {
	if rank < 0 || rank >= len(g.Peers) {
		return nil
	}
	return g.Peers[rank]
}

// master is rank 0, or the lowest rank that is left once its Job has completed.
func (g *Gang) master() *Peer {
	return g.peer(slices.IndexFunc(g.Peers, func(p *Peer) bool { return p == nil || p.Address != CompletedAddress }))
}

// Annotations are a member's own values, for its Binding. Their size does not
// grow with the gang's, and they need no pod IP.
func (g *Gang) Annotations(rank int) map[string]string {
	_, index := g.Spec.Layout(g.Size).At(rank)
	annotations := map[string]string{
		gang.AnnotationRank:    strconv.Itoa(rank),
		gang.AnnotationRun:     g.Run,
		gang.AnnotationAttempt: strconv.Itoa(g.Attempt),
		annotationIndex:        strconv.Itoa(index),
	}
	if peer := g.peer(rank); peer != nil && peer.Address != "" && g.Spec.Address != gang.PodIP {
		annotations[annotationAddress] = peer.Address
	}
	if peer := g.peer(rank); peer != nil && peer.Spec.ClaimsProcs {
		annotations[gang.AnnotationProcs] = strconv.Itoa(peer.Spec.Procs)
	}
	if f := frameworkOf(g.Spec); f.annotate != nil {
		f.annotate(g, rank, annotations)
	}
	return annotations
}

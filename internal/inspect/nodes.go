package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/maruel/natural"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/place"
)

// Node says who holds the GPUs of one node.
type Node struct {
	Metadata Metadata `json:"metadata"`
	// Hostname is the label that the hosts key names.
	Hostname string `json:"hostname,omitempty"`
	// Status is as in kubectl, and like GPUs is empty if nodes may not be read.
	Status string `json:"status,omitempty"`
	GPUs   *int64 `json:"gpus,omitempty"`
	// Free is what a new gang could use. It is nil unless the node and the pods of all namespaces may be read.
	Free    *int64   `json:"free,omitempty"`
	Holders []Holder `json:"holders"`
	// Taints are those that keep pods off, but for the one that only keeps off pods without GPUs.
	Taints      []string  `json:"taints,omitempty"`
	Maintenance time.Time `json:"maintenance,omitzero"`
	// Report is zero unless the leader's may be read.
	Report health.Status `json:"report,omitzero"`
	// Closed reports that a gang which tolerates nothing could not start there now, whatever its limit.
	Closed bool `json:"closed,omitempty"`
}

// Holder is the part of a gang that is on one node, or with no Gang all other pods there that have GPUs.
type Holder struct {
	Namespace string `json:"namespace,omitempty"`
	Gang      string `json:"gang,omitempty"`
	GPUs      int64  `json:"gpus"`
	Pods      int    `json:"pods"`
	Ranks     []int  `json:"ranks,omitempty"`
	// Retained counts GPUs that no pod uses, but that the gang keeps for a restart or a replacement.
	Retained int64 `json:"kept,omitempty"`
}

// Held is the number of the node's GPUs that are known to be taken.
func (n *Node) Held() (held int64) {
	for _, h := range n.Holders {
		held += h.GPUs + h.Retained
	}
	return held
}

// Idle is the number of GPUs that nobody holds and no new gang could count on: those of a closed node, and those that are reserved.
func (n *Node) Idle() int64 {
	if n.GPUs == nil {
		return 0
	}
	unheld := max(*n.GPUs-n.Held(), 0)
	if n.Closed {
		return unheld
	}
	return min(unheld, max(n.Report.Reserved, 0))
}

func (s *Source) taintsOf(n *corev1.Node) (taints []string) {
	for _, t := range n.Spec.Taints {
		shownAsStatus := t.Key == corev1.TaintNodeUnschedulable || t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
		if t.Effect != corev1.TaintEffectPreferNoSchedule && !shownAsStatus && !slices.Contains(s.GPUs, corev1.ResourceName(t.Key)) {
			taints = append(taints, plain(t.ToString()))
		}
	}
	return taints
}

func (s *Source) nodeReport(ctx context.Context) (health.Report, error) {
	cm, err := s.Client.CoreV1().ConfigMaps(s.MusterNamespace).Get(ctx, health.ConfigMap, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		s.Note("Without the Role muster-teams-reader, this shows no health, blame or reservations.")
	case err == nil:
		return health.Decode(cm.Data[health.Key])
	case !apierrors.IsNotFound(err):
		return health.Report{}, err
	}
	return health.Report{}, nil
}

// NodeRequest chooses nodes.
type NodeRequest struct {
	// Selector is on their labels.
	Selector string
	// All includes those with no GPU and no member.
	All bool
	Now time.Time
}

// Nodes gives nodes by name. Without the rights to the whole cluster, it gives
// what the Source's namespace shows.
func (s *Source) Nodes(ctx context.Context, r NodeRequest) ([]*Node, error) {
	nodes := map[string]*Node{}
	claimed, err := s.devices(ctx)
	if err != nil {
		return nil, err
	}
	err = each(ctx, s.Client.CoreV1().Nodes().List, metav1.ListOptions{LabelSelector: r.Selector}, func(n *corev1.Node) {
		gpus := claimed.Catalog().Equip(place.NodeOf(n)).Allocatable.Sum(s.GPUs)
		nodes[n.Name] = &Node{
			Metadata: Metadata{Name: n.Name, Created: n.CreationTimestamp.UTC()},
			Hostname: n.Labels[corev1.LabelHostname], Status: nodeStatus(n), GPUs: &gpus,
			Taints: s.taintsOf(n), Maintenance: health.Rules{}.Read(n).Maintenance,
		}
	})
	blind := apierrors.IsForbidden(err) && r.Selector == ""
	if err != nil && !blind {
		return nil, fmt.Errorf("reading nodes: %w", err)
	}
	held, err := s.occupancy(ctx, metav1.NamespaceAll, claimed)
	partial := apierrors.IsForbidden(err)
	if partial {
		held, err = s.occupancy(ctx, s.Namespace, claimed)
	}
	if err != nil {
		return nil, err
	}
	if blind {
		s.Note("You may not list nodes, so this shows only the nodes in use, and not how many GPUs they have.")
		for name := range held {
			nodes[name] = &Node{Metadata: Metadata{Name: name}}
		}
	}
	if partial {
		s.Note(fmt.Sprintf("You may not read other namespaces, so this shows only what %s holds.", s.Namespace))
	}
	report, err := s.nodeReport(ctx)
	if err != nil {
		return nil, err
	}
	for name, n := range nodes {
		n.Holders, n.Report = held.on(name), report.Nodes[name]
		n.Report.Health, n.Report.Signal = plain(n.Report.Health), plain(n.Report.Signal)
		n.Closed = !blind && n.Status != "Ready" || len(n.Taints) > 0 || !n.Report.TakesGangs() || !n.Maintenance.IsZero() && !n.Maintenance.After(r.Now)
		if !blind && !partial {
			n.Free = new(max(*n.GPUs-n.Held()-n.Idle(), 0))
		}
		if !r.All && len(n.Holders) == 0 && *n.GPUs == 0 {
			delete(nodes, name)
		}
	}
	return slices.SortedFunc(maps.Values(nodes), func(a, b *Node) int { return natural.Compare(a.Metadata.Name, b.Metadata.Name) }), nil
}

func nodeStatus(n *corev1.Node) string {
	status := "NotReady"
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			status = "Ready"
		}
	}
	if n.Spec.Unschedulable {
		status += ",Cordoned"
	}
	return status
}

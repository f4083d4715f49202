package simnode

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/process"
)

// heartbeat is a third of a kubelet's rate. The local control plane waits longer to match.
const heartbeat = 30 * time.Second

// reasonSilent is what the node lifecycle controller gives a node that it does not hear from.
const reasonSilent = "NodeStatusUnknown"

type node struct {
	kubelet *Kubelet
	ctx     context.Context
	cancel  context.CancelFunc
	wake    bell
	latest  atomic.Pointer[corev1.Node]

	// ip is set once the node is adopted. No pod starts before.
	ip atomic.Pointer[string]
	// silent nodes write nothing, as if cut off. Their processes carry on.
	silent atomic.Bool
	// rejections is how many of the next pods are refused.
	rejections atomic.Int32

	listener net.Listener
	renewed  time.Time
	// reported is the status as of the last report.
	reported corev1.NodeStatus
}

func (k *Kubelet) nodeChanged(object *corev1.Node) {
	k.mu.Lock()
	defer k.mu.Unlock()
	n := k.nodes[object.Name]
	if n == nil {
		n = &node{kubelet: k, wake: newBell()}
		n.ctx, n.cancel = context.WithCancel(k.ctx)
		k.nodes[object.Name] = n
		k.running.Go(n.run)
	}
	n.latest.Store(object)
	n.wake.ring()
}

func (k *Kubelet) nodeDeleted(object *corev1.Node) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if n := k.nodes[object.Name]; n != nil {
		n.cancel()
		delete(k.nodes, object.Name)
	}
}

func (n *node) run() {
	n.wake.loop(n.ctx, func() time.Time {
		if n.silent.Load() {
			return time.Time{}
		}
		if n.report() != nil || n.renewLease() != nil {
			return time.Now().Add(retryEvery)
		}
		return n.renewed.Add(heartbeat)
	})
	if n.listener != nil {
		n.listener.Close()
	}
}

// report fills in what the node lacks, and leaves alone what somebody else set.
func (n *node) report() error {
	object := n.latest.Load()
	if err := n.listen(object); err != nil {
		return err
	}
	address := n.listener.Addr().(*net.TCPAddr)
	next := object.DeepCopy()
	if next.Labels[corev1.LabelHostname] == "" && len(next.Name) <= 63 {
		metav1.SetMetaDataLabel(&next.ObjectMeta, corev1.LabelHostname, next.Name)
	}
	fillCapacity(&next.Status, &n.reported)
	if !loopbackIP(next).IsLoopback() {
		next.Status.Addresses = []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: address.IP.String()},
			{Type: corev1.NodeHostName, Address: next.Name},
		}
	}
	next.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	if ready := readyCondition(next); ready == nil || ready.Reason == reasonSilent && judgedByController(object) {
		setReady(next, corev1.ConditionTrue, "KubeletReady")
	}
	if !equality.Semantic.DeepEqual(object, next) {
		if _, err := n.kubelet.client.CoreV1().Nodes().UpdateStatus(n.ctx, next, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	n.reported = next.Status
	if ip := loopbackIP(next).String(); n.ip.Swap(&ip) == nil {
		n.kubelet.wakePods(next.Name)
	}
	return nil
}

// judgedByController tells the verdict of the node lifecycle controller from a condition that a user patched in
// to fake a lost node. After the API server was away, that controller can miss even a lease that was renewed in time.
func judgedByController(object *corev1.Node) bool {
	return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var owned struct {
			Status struct {
				Conditions map[string]struct {
					Reason *struct{} `json:"f:reason"`
				} `json:"f:conditions"`
			} `json:"f:status"`
		}
		return entry.Manager == binaries.ControllerManager && entry.FieldsV1 != nil &&
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil && owned.Status.Conditions[`k:{"type":"Ready"}`].Reason != nil
	})
}

func (n *node) listen(object *corev1.Node) error {
	if n.listener != nil {
		return nil
	}
	ip := loopbackIP(object)
	if ip == nil {
		ip = net.ParseIP(n.kubelet.nodeIPs.next())
	}
	listener, err := tls.Listen("tcp", process.Address(ip.String(), 0), n.kubelet.tls)
	if err != nil {
		return err
	}
	n.listener = listener
	go func() { _ = n.kubelet.logs.Serve(listener) }() // It ends with the listener.
	return nil
}

func (n *node) renewLease() error {
	if time.Since(n.renewed) < heartbeat {
		return nil
	}
	object, now := n.latest.Load(), time.Now()
	lease := coordinationv1.Lease(object.Name, corev1.NamespaceNodeLease).
		WithOwnerReferences(metaapply.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(object.Name).WithUID(object.UID)).
		WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(object.Name).
			WithLeaseDurationSeconds(int32(4 * heartbeat / time.Second)).WithRenewTime(metav1.NewMicroTime(now)))
	_, err := n.kubelet.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
		Apply(n.ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	if err == nil {
		n.renewed = now
	}
	return err
}

// fillCapacity adds a default for each basic resource that the user gave in neither list.
// As on a kubelet, what is allocatable follows a change of the capacity alone.
func fillCapacity(status, before *corev1.NodeStatus) {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("64"),
		corev1.ResourceMemory: resource.MustParse("512Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	maps.Copy(capacity, status.Allocatable)
	maps.Copy(capacity, status.Capacity)
	allocatable := capacity.DeepCopy()
	for name, quantity := range status.Allocatable {
		if !quantity.Equal(before.Allocatable[name]) || capacity[name].Equal(before.Capacity[name]) || before.Capacity == nil {
			allocatable[name] = quantity
		}
	}
	status.Capacity, status.Allocatable = capacity, allocatable
}

// loopbackIP is the node's internal address if that is on this machine, else nil.
func loopbackIP(object *corev1.Node) net.IP {
	for _, address := range object.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			if ip := net.ParseIP(address.Address); ip.IsLoopback() {
				return ip
			}
			return nil
		}
	}
	return nil
}

func readyCondition(object *corev1.Node) *corev1.NodeCondition {
	i := slices.IndexFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return nil
	}
	return &object.Status.Conditions[i]
}

func setReady(object *corev1.Node, status corev1.ConditionStatus, reason string) {
	now := metav1.Now()
	next := corev1.NodeCondition{Type: corev1.NodeReady, Status: status, Reason: reason, LastHeartbeatTime: now, LastTransitionTime: now}
	if ready := readyCondition(object); ready != nil {
		*ready = next
	} else {
		object.Status.Conditions = append(object.Status.Conditions, next)
	}
}

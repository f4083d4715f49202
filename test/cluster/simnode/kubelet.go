// Package simnode stands in for the kubelets of a local cluster. It adopts every
// Node, and runs each container's command as a local process with the
// environment that a kubelet would resolve. All addresses are in 127.0.0.0/8.
//
// A container whose command does not exist runs until it is told to exit.
// Images, volumes, probes and resource limits are ignored.
package simnode

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/muster/muster/test/cluster/process"
)

// retryEvery paces the writes that failed, as they do while the API server is down.
const retryEvery = 250 * time.Millisecond

// Options configure the simulated nodes.
type Options struct {
	// Dir receives a working directory for each pod that runs a process.
	Dir string
	// Path lists directories that are searched for commands before PATH.
	Path []string
	// TLS serves logs to the API server.
	TLS *tls.Config
}

// Kubelet is the kubelet of every node.
type Kubelet struct {
	client     kubernetes.Interface
	dir        string
	searchPath string
	logs       *http.Server
	tls        *tls.Config
	// Nodes are in 127.<network>.0.0/16 and pods in the next one, so clusters on one machine do not meet.
	nodeIPs, podIPs addresses

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	nodes map[string]*node
	pods  map[types.UID]*worker
}

// Start adopts the nodes that exist and all that appear, until Stop.
func Start(client kubernetes.Interface, o Options) (*Kubelet, error) {
	network, err := process.Claim("loopback-network", 1, 127, func(int) bool { return true })
	if err != nil {
		return nil, err
	}
	k := &Kubelet{
		client: client, dir: o.Dir, tls: o.TLS,
		searchPath: strings.Join(append(o.Path[:len(o.Path):len(o.Path)], os.Getenv("PATH")), ":"),
		nodes:      map[string]*node{}, pods: map[types.UID]*worker{},
	}
	k.nodeIPs.network, k.podIPs.network = byte(2*network), byte(2*network+1)
	k.logs = k.newLogServer()
	k.ctx, k.cancel = context.WithCancel(context.Background())

	nodes := coreinformers.NewNodeInformer(client, 0, nil)
	pods := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(o *metav1.ListOptions) {
		o.FieldSelector = "spec.nodeName!="
	})
	if err := follow(k, nodes, k.nodeChanged, k.nodeDeleted); err != nil {
		return nil, err
	}
	if err := follow(k, pods, k.podChanged, k.podDeleted); err != nil {
		k.Stop()
		return nil, err
	}
	return k, nil
}

// Stop kills every container.
func (k *Kubelet) Stop() {
	k.cancel()
	k.running.Wait()
	k.logs.Close()
}

// follow reports an object that was replaced between two lists as deleted and then new.
func follow[T metav1.Object](k *Kubelet, informer cache.SharedIndexInformer, changed, deleted func(T)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(object.(T)) },
		UpdateFunc: func(old, object any) {
			if old.(T).GetUID() != object.(T).GetUID() {
				deleted(old.(T))
			}
			changed(object.(T))
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			deleted(object.(T))
		},
	})
	if err != nil {
		return err
	}
	// A test that kills the API server expects the watch to fail.
	if err := informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}); err != nil {
		return err
	}
	k.running.Go(func() { informer.RunWithContext(k.ctx) })
	return nil
}

func (k *Kubelet) podChanged(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := k.pods[pod.UID]
	if w == nil {
		w = newWorker(k, pod)
		k.pods[pod.UID] = w
		k.running.Go(w.run)
	}
	w.latest.Store(pod)
	w.wake.ring()
}

func (k *Kubelet) podDeleted(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.pods[pod.UID]; w != nil {
		w.cancel()
		delete(k.pods, pod.UID)
	}
}

// wakePods makes the pods of a node look at it again.
func (k *Kubelet) wakePods(node string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.pods {
		if w.latest.Load().Spec.NodeName == node {
			w.wake.ring()
		}
	}
}

func (k *Kubelet) node(name string) (*node, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if n := k.nodes[name]; n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("there is no simulated node %s", name)
}

// addresses hands out a /16 in order, so an address is not seen again for a long time.
type addresses struct {
	network byte
	used    atomic.Uint32
}

func (a *addresses) next() string {
	n := a.used.Add(1) - 1
	return netip.AddrFrom4([4]byte{127, a.network, byte(n / 254), byte(n%254 + 1)}).String()
}

// bell wakes a loop. Rings that come while it is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// loop calls step whenever the bell rings or the time that step returned has come, until ctx ends.
func (b bell) loop(ctx context.Context, step func() (again time.Time)) {
	var timer <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-b:
		case <-timer:
		}
		timer = nil
		if again := step(); !again.IsZero() {
			timer = time.After(time.Until(again))
		}
	}
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

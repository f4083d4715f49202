package clustertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/process"
)

// PoolLabel ties a scope's pods to its nodes. Its value is the namespace.
const PoolLabel = "pool"

// Scope is one test's namespace and pool of nodes. Its methods fail the test on
// any error. When the test ends it is emptied, and shown first if the test failed.
type Scope struct {
	*cluster.Cluster
	T         testing.TB
	Namespace string
	// Nodes names the nodes that WithNodes added.
	Nodes []string
}

// Parallel marks the test as parallel and gives it a scope in the shared cluster.
func Parallel(t *testing.T) *Scope {
	t.Helper()
	t.Parallel()
	return NewScope(t, Shared(t))
}

// ParallelOwnScheduler is Parallel in the cluster of SharedOwnScheduler.
func ParallelOwnScheduler(t *testing.T) *Scope {
	t.Helper()
	t.Parallel()
	return NewScope(t, SharedOwnScheduler(t))
}

// Serial gives a scope to a test that kills something or moves the clock. Go
// runs such tests one by one before the parallel ones. Afterwards Muster is started if it is down.
func Serial(t testing.TB) *Scope {
	t.Helper()
	return SerialIn(t, Shared(t))
}

// SerialIn is Serial in any cluster.
func SerialIn(t testing.TB, c *cluster.Cluster) *Scope {
	t.Helper()
	t.Cleanup(func() {
		if c.Muster == nil {
			return
		}
		if err := c.Muster.Start(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return NewScope(t, c)
}

var (
	scopes     atomic.Int32
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

// NewScope makes a scope in any cluster.
func NewScope(t testing.TB, c *cluster.Cluster) *Scope {
	t.Helper()
	name := notInLabel.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	s := &Scope{Cluster: c, T: t, Namespace: fmt.Sprintf("%.16s-%d", name, scopes.Add(1))}
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Dump())
		}
		if err := process.Poll(context.Background(), Patience, s.empty); err != nil {
			t.Errorf("emptying %s: %v", s.Namespace, err)
		}
	})
	s.Eventually(func() error {
		return s.Objects.Get(t.Context(), types.NamespacedName{Namespace: s.Namespace, Name: "default"}, &corev1.ServiceAccount{})
	})
	return s
}

// empty leaves the namespace itself, which costs the control plane more to delete than all the rest.
func (s *Scope) empty(ctx context.Context) (err error) {
	for _, kind := range []client.Object{&batchv1.CronJob{}, &batchv1.Job{}, &appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &corev1.Pod{}} {
		err = errors.Join(err, s.Objects.DeleteAllOf(ctx, kind, client.InNamespace(s.Namespace),
			client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	return errors.Join(err, s.Objects.DeleteAllOf(ctx, &corev1.Node{}, client.MatchingLabels{PoolLabel: s.Namespace}))
}

// NodeName is the full name of the scope's node with a short one.
func (s *Scope) NodeName(name string) string { return s.Namespace + "-" + name }

// Node describes a node of the pool, named NodeName(name).
func (s *Scope) Node(name string) cluster.NodeBuilder {
	return cluster.NewNode(s.NodeName(name)).Label(PoolLabel, s.Namespace)
}

// Pod describes pods that are in no gang, and run only in the pool.
func (s *Scope) Pod(name string) cluster.PodBuilder {
	return cluster.NewPod(s.Namespace, name).Select(PoolLabel, s.Namespace)
}

// Gang describes the members of a gang with that name, whether built as bare Pods, a Job or a StatefulSet.
func (s *Scope) Gang(name string) cluster.PodBuilder { return s.Pod(name).Gang(gang.Auto) }

// Must fails the test on an error.
func (s *Scope) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Equal marks the test as failed if two values differ, and lets it go on.
func (s *Scope) Equal(what string, got, want any) {
	s.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Eventually is the function of that name, for this test.
func (s *Scope) Eventually(check func() error) {
	s.T.Helper()
	Eventually(s.T, check)
}

// Consistently is the function of that name, for this test.
func (s *Scope) Consistently(d time.Duration, check func() error) {
	s.T.Helper()
	Consistently(s.T, d, check)
}

// AddNodes creates nodes and returns their names.
func (s *Scope) AddNodes(nodes ...*corev1.Node) (names []string) {
	s.T.Helper()
	s.Must(s.Cluster.AddNodes(s.T.Context(), nodes...))
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// WithNodes adds n nodes of 8 GPUs, with the short names n-0 and up.
func (s *Scope) WithNodes(n int) *Scope {
	s.T.Helper()
	s.Nodes = s.AddNodes(s.Node("n").Nodes(n)...)
	return s
}

// Create creates objects in order, and fills in what the server added.
func (s *Scope) Create(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Must(s.Objects.Create(s.T.Context(), object))
	}
}

// CreatePods is Create for a list of pods.
func (s *Scope) CreatePods(pods ...*corev1.Pod) {
	s.T.Helper()
	for _, pod := range pods {
		s.Create(pod)
	}
}

// Refresh reads an object again.
func (s *Scope) Refresh(object client.Object) {
	s.T.Helper()
	s.Must(s.Objects.Get(s.T.Context(), client.ObjectKeyFromObject(object), object))
}

// Patch reads an object, lets edit change it, and sends the difference.
func (s *Scope) Patch(object client.Object, edit func()) {
	s.T.Helper()
	s.Refresh(object)
	patch := client.MergeFrom(object.DeepCopyObject().(client.Object))
	edit()
	s.Must(s.Objects.Patch(s.T.Context(), object, patch))
}

// Delete deletes objects as kubectl does, with their dependents, but does not wait.
func (s *Scope) Delete(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Must(s.Objects.Delete(s.T.Context(), object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
}

// PriorityClass returns the name of a class with that value, which all tests share.
func (s *Scope) PriorityClass(value int32) string {
	s.T.Helper()
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("priority-", value)}, Value: value}
	s.Must(client.IgnoreAlreadyExists(s.Objects.Create(s.T.Context(), class)))
	// Admission reads classes from a cache.
	s.Eventually(func() error {
		return s.Objects.Create(s.T.Context(), s.Pod("priority-probe").Priority(class.Name).Pod(), client.DryRunAll)
	})
	return class.Name
}

// RestartWith restarts Muster with more flags, until the end of a Serial test.
func (s *Scope) RestartWith(flags ...string) {
	s.T.Helper()
	s.T.Cleanup(func() { s.Must(s.Muster.Restart(context.Background())) })
	for _, replica := range s.Muster.Replicas {
		args := replica.Args
		s.T.Cleanup(func() { replica.Args = args })
		replica.Args = slices.Concat(args, flags)
	}
	s.Must(s.Muster.Restart(s.T.Context()))
}

// Serve answers HTTP on a port of a simulated pod's address, in the pod's place.
func (s *Scope) Serve(pod *corev1.Pod, port string, handler http.HandlerFunc) {
	s.T.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(pod.Status.PodIP, port))
	s.Must(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	server.Start()
	s.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
}

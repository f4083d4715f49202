// Package install tests Muster as it is shipped: what its admission policies
// allow, who may call it, and what happens when replicas and certificates change.
package install

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestMain(m *testing.M) {
	clustertest.Main(m, cluster.Options{Replicas: 2, Flags: []string{"--shutdown-delay=1s"}})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func clientFor(config *rest.Config) client.Client {
	config = rest.CopyConfig(config)
	config.WarningHandler, config.QPS = rest.NoWarnings{}, -1
	return must(client.New(config, client.Options{}))
}

// tenant may do anything in the scope's namespace, and nothing elsewhere. What
// stops it there is therefore an admission policy, and not RBAC.
func tenant(s *clustertest.Scope) client.Client {
	s.T.Helper()
	s.Create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "tenant"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: s.Namespace}},
	})
	c := clientFor(must(s.User(s.Namespace)))
	s.Eventually(func() error { return c.List(s.T.Context(), &corev1.PodList{}, client.InNamespace(s.Namespace)) })
	return c
}

// allowed stands where a table would give the text of a refusal.
const allowed = ""

func expect(t testing.TB, what string, err error, refusal string) {
	t.Helper()
	switch {
	case refusal == allowed && err != nil:
		t.Errorf("%s: %v", what, err)
	case refusal != allowed && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), refusal)):
		t.Errorf("%s: got %v, want it forbidden with %q", what, err, refusal)
	}
}

// runGang takes a gang of two from its creation to its success.
func runGang(s *clustertest.Scope, name string) {
	s.T.Helper()
	s.Create(s.Gang(name).GPUs(1).Job(2))
	for _, pod := range s.WaitRunning(name, 2) {
		s.Exit(pod, 0)
	}
	s.WaitPhase(name, gang.Succeeded)
}

// roles returns the two replicas of a cluster.
func roles(s *clustertest.Scope) (leader, follower *cluster.Replica) {
	s.T.Helper()
	leader, err := s.Muster.Leader(s.T.Context())
	s.Must(err)
	if follower = s.Muster.Replicas[0]; follower == leader {
		follower = s.Muster.Replicas[1]
	}
	return leader, follower
}

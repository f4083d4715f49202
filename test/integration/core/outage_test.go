package core

import (
	"errors"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
)

// The cluster's own scheduler has no Lease here, so it does not exit however long it is stopped.
func TestAPodThatIsReplacedUnseenLeavesNoRoomHeld(t *testing.T) {
	s := ct.SerialIn(t, ct.Start(t, cluster.Options{OwnScheduler: true, PatientFilter: true, Flags: []string{"--barrier-timeout=5m"}})).WithNodes(1)
	member := func() *corev1.Pod { return s.Gang("g").GPUs(8).Pods(1)[0] }
	hold, first := s.Hold("bind", "g"), member()
	s.Create(first)
	s.WaitHeld(hold, 1)

	scheduler := s.MusterScheduler.Child()
	scheduler.Signal(syscall.SIGSTOP)
	defer scheduler.Signal(syscall.SIGCONT)
	// With a later version in etcd, its watch cannot resume where it was.
	s.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "later"}})
	s.APIServer.Kill()
	s.Eventually(func() error {
		metrics, err := s.Muster.Replicas[0].Metrics(t.Context())
		if err == nil && metrics.Sum("rest_client_requests_total", "code", "<error>") == 0 {
			return errors.New("no request has failed yet")
		}
		return err
	})
	s.Must(s.APIServer.Start(t.Context()))
	hold.Release()
	s.WaitMembers("g", 1, ct.Bound)
	s.Must(s.Objects.Delete(t.Context(), first, client.GracePeriodSeconds(0)))
	s.Eventually(func() error { return s.Objects.Create(t.Context(), member()) })
	scheduler.Signal(syscall.SIGCONT)
	s.WaitMembers("g", 1, ct.Bound)
}

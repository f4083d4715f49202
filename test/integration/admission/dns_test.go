package admission

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

// resolve applies the rule by which a cluster's DNS names a pod. EndpointSlices
// cannot be asked, as the API keeps the simulated nodes' loopback addresses out of them.
func resolve(s *clustertest.Scope, name string) (addresses []string) {
	s.T.Helper()
	short, ok := strings.CutSuffix(name, "."+s.Namespace+".svc."+clusterDomain)
	hostname, subdomain, _ := strings.Cut(short, ".")
	if !ok {
		s.T.Fatalf("%s is not in this namespace of the cluster's domain", name)
	}
	service := &corev1.Service{}
	s.Eventually(func() error {
		return s.Objects.Get(s.T.Context(), client.ObjectKey{Namespace: s.Namespace, Name: subdomain}, service)
	})
	for _, pod := range s.Pods() {
		selected := len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
		if selected && service.Spec.ClusterIP == corev1.ClusterIPNone && pod.Spec.Hostname == hostname && pod.Spec.Subdomain == subdomain {
			addresses = append(addresses, pod.Status.PodIP)
		}
	}
	return addresses
}

func TestEveryRankHasAName(t *testing.T) {
	t.Parallel()
	for name, objects := range map[string]func(cluster.PodBuilder) []client.Object{
		"an Indexed Job": func(b cluster.PodBuilder) []client.Object { return []client.Object{b.Job(2)} },
		"generated names": func(b cluster.PodBuilder) []client.Object {
			return []client.Object{b.Job(2, func(j *batchv1.Job) { j.Spec.CompletionMode = nil })}
		},
		"bare pods": func(b cluster.PodBuilder) []client.Object { return []client.Object{b.Pods(2)[0], b.Pods(2)[1]} },
		"a StatefulSet without its Service": func(b cluster.PodBuilder) []client.Object {
			return []client.Object{b.StatefulSet(2, func(set *appsv1.StatefulSet) { set.Spec.ServiceName = "peers" })}
		},
		"the host network": func(b cluster.PodBuilder) []client.Object { return []client.Object{b.HostNetwork().GPUs(8).Job(2)} },
	} {
		t.Run(name, func(t *testing.T) {
			s := clustertest.Parallel(t).WithNodes(2)
			s.Create(objects(s.Gang("g").Set("address", "dns").Set("framework", "paddle").Set("mode", "direct"))...)
			pods := expectGang(s, "g", 2)
			names := strings.Split(s.Env(pods[0])["PADDLE_TRAINERS"], ",")
			for rank, pod := range pods {
				expectEnv(s, pod, "MUSTER_MASTER_ADDR="+names[0], "POD_IP="+names[rank])
				if got := resolve(s, names[rank]); !slices.Equal(got, []string{pod.Status.PodIP}) {
					t.Errorf("%s is %s, and rank %d is at %s", names[rank], got, rank, pod.Status.PodIP)
				}
				if (pod.Spec.DNSPolicy == corev1.DNSClusterFirstWithHostNet) != pod.Spec.HostNetwork {
					t.Errorf("the DNS policy is %s", pod.Spec.DNSPolicy)
				}
			}
		})
	}
}

func TestMustersServiceGoesWithTheGangAndTheUsersStays(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	own := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "own"},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{cluster.AppLabel: "b"}},
	}
	s.Create(own, s.Gang("a").Set("address", "dns").Job(1), s.Gang("b").Set("address", "dns").Edit(func(p *corev1.Pod) { p.Spec.Subdomain = "own" }).Job(1))
	a, b := s.WaitRunning("a", 1)[0], s.WaitRunning("b", 1)[0]
	expectEnv(s, b, "MASTER_ADDR=b-0.own."+s.Namespace+".svc."+clusterDomain)

	services := s.Client.CoreV1().Services(s.Namespace)
	made, err := services.Get(t.Context(), "muster-a", metav1.GetOptions{})
	if s.Must(err); !made.Spec.PublishNotReadyAddresses {
		t.Error("the Service leaves out members that are not ready")
	}

	s.Exit(b, 0)
	s.WaitPhase("b", gang.Succeeded)
	s.Exit(a, 0)
	s.Eventually(func() error {
		if _, err := services.Get(t.Context(), made.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there, error %w", made.Name, err)
		}
		return nil
	})
	before := own.ResourceVersion
	if s.Refresh(own); own.ResourceVersion != before {
		t.Errorf("the user's Service was changed to %+v", own)
	}
}

func TestRefusedServiceIsReportedAndMadeLater(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	refusal := s.Inject(faults.Rule{Match: faults.Request{Verb: "create", Resource: "services"}, Code: http.StatusForbidden})
	s.Create(s.Gang("g").Set("address", "dns").Job(2))
	s.Equal("the event's type", s.WaitEvent(gang.ReasonServiceRefused, gang.ServiceName("g")).Type, corev1.EventTypeWarning)
	master := expectGang(s, "g", 2)[0]
	refusal.Lift()
	s.Equal("the master's addresses", resolve(s, s.Env(master)["MUSTER_MASTER_ADDR"]), []string{master.Status.PodIP})
}

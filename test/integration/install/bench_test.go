package install

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// BenchmarkStall starts one gang of two after another while something happens to
// the replicas, and reports the longest wait from a gang's creation to its last Binding.
func BenchmarkStall(b *testing.B) {
	c := clustertest.Start(b, cluster.Options{Replicas: 2, Flags: []string{"--shutdown-delay=5s"}})
	for _, event := range []struct {
		name   string
		happen func(context.Context, *clustertest.Scope) error
	}{
		{"FollowerRestarted", func(ctx context.Context, s *clustertest.Scope) error {
			_, follower := roles(s)
			follower.Terminate()
			return follower.Start(ctx)
		}},
		{"RollingUpdate", roll},
		{"LeaderKilled", func(ctx context.Context, s *clustertest.Scope) error {
			leader, _ := roles(s)
			leader.Kill()
			roles(s)
			return leader.Start(ctx)
		}},
	} {
		b.Run(event.name, func(b *testing.B) {
			s := clustertest.NewScope(b, c)
			s.AddNodes(s.Node("n").Nodes(20)...)
			var longest time.Duration
			var gangs int
			for b.Loop() {
				during(s, func(ctx context.Context) error { return event.happen(ctx, s) }, func(int) {
					gangs++
					longest = max(longest, timeToBind(s, fmt.Sprint("gang", gangs)))
				})
			}
			b.ReportMetric(longest.Seconds(), "longest-wait-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func timeToBind(s *clustertest.Scope, name string) time.Duration {
	watch := must(s.Client.CoreV1().Pods(s.Namespace).Watch(s.T.Context(), metav1.ListOptions{
		LabelSelector: cluster.AppLabel + "=" + name, ResourceVersion: "0", TimeoutSeconds: new(int64(clustertest.Patience.Seconds())),
	}))
	defer watch.Stop()
	started, pods := time.Now(), s.Gang(name).Pods(2)
	for _, pod := range pods {
		// A request that the killed replica had in hand fails, and a controller would send it again.
		s.Eventually(func() error { return s.Objects.Create(s.T.Context(), pod) })
	}
	bound := map[string]bool{}
	for event := range watch.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); ok && clustertest.Bound(pod) {
			bound[pod.Name] = true
		}
		if len(bound) == len(pods) {
			defer s.Delete(pods[0], pods[1])
			return time.Since(started)
		}
	}
	s.T.Fatalf("%s was never bound", name)
	return 0
}

// BenchmarkPolicies sends each request in turn to an API server with the
// admission policies and the webhook for Bindings, and to one without, and reports the ratio of the total times.
func BenchmarkPolicies(b *testing.B) {
	type side struct {
		*clustertest.Scope
		muster        client.Client
		member, other *corev1.Pod
	}
	var sides [2]side
	for i := range sides {
		c := clustertest.Start(b, cluster.Options{Direct: true, NoKubelet: true})
		s := clustertest.NewScope(b, c).KeepGates()
		sides[i] = side{s, clientFor(c.Muster.Config), s.Gang("half").Pods(2)[0], s.Pod("other").Pod()}
		s.CreatePods(sides[i].member, sides[i].other)
		c.Scheduler.Kill()
		c.MusterScheduler.Kill()
	}
	without := sides[1]
	without.Must(without.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	without.Must(without.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(b.Context(), "muster-bindings", metav1.DeleteOptions{}))
	without.Eventually(func() error { return swapImage.try(without.Scope, without.muster, without.other) })

	compare := func(name string, request func(side) error) {
		b.Run(name, func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, s := range sides {
					started := time.Now()
					if err := request(s); err != nil {
						b.Fatal(err)
					}
					took[i] += time.Since(started)
				}
			}
			b.ReportMetric(float64(took[0])/float64(took[1]), "times-as-long")
			b.ReportMetric((took[0]-took[1]).Seconds()*1000/float64(b.N), "extra-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
	compare("UnlabelledStatus", func(s side) error {
		return change(`status {"status":{"message":"a"}}`).try(s.Scope, s.Objects, s.other)
	})
	compare("UnlabelledBinding", func(s side) error { return bind(s.Scope, s.Objects, s.other, nil, nil) })
	compare("Ungate", func(s side) error { return removeOurGate.try(s.Scope, s.muster, s.member) })
	for _, s := range sides {
		s.Must(s.muster.Patch(b.Context(), s.member, removeOurGate.patch()))
	}
	present := 1
	for _, others := range []int{1, 100, 1000} {
		for _, s := range sides {
			s.CreatePods(s.Pod(fmt.Sprint("other", others)).Pods(others - present)...)
		}
		present = others
		compare(fmt.Sprint("MemberBindingAmong", others), func(s side) error { return bind(s.Scope, s.muster, s.member, asMember, rankZero) })
	}
}

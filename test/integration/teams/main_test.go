// Package teams_test shares a cluster among teams. They are one setting for all of it, so its tests take turns.
package teams_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestMain(m *testing.M) {
	clustertest.Main(m, cluster.Options{Replicas: 2, FakeClock: true, PatientFilter: true})
}

const aWhile = 1500 * time.Millisecond

// team is a namespace, with the name that the teams' file gives it.
type team struct {
	*clustertest.Scope
	name, pool string
}

// three share some nodes. Their names are new in each test, so that none has a past.
func three(t *testing.T, nodes int) (red, blue, green team) {
	owner := clustertest.Serial(t).WithNodes(nodes)
	t.Cleanup(func() {
		owner.Must(client.IgnoreNotFound(owner.Objects.Delete(context.Background(), configMap(""))))
	})
	next := func(name string) team {
		s := clustertest.NewScope(t, owner.Cluster)
		return team{s, name + s.Namespace[strings.LastIndexByte(s.Namespace, '-'):], owner.Namespace}
	}
	return next("red"), next("blue"), next("green")
}

func configMap(text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: teams.ConfigMap}, Data: map[string]string{teams.Key: text}}
}

// entry is the team's line in the file.
func (t team) entry(guarantee int, more ...string) string {
	return fmt.Sprintf("- {name: %s, namespaces: [%s], guarantee: {nvidia.com/gpu: %d}, %s}\n", t.name, t.Namespace, guarantee, strings.Join(more, ", "))
}

func (t team) apply(text string) error {
	err := t.Objects.Update(t.T.Context(), configMap(text))
	if client.IgnoreNotFound(err) == nil && err != nil {
		return t.Objects.Create(t.T.Context(), configMap(text))
	}
	return err
}

// share applies the teams, and waits until they are in force.
func (t team) share(text string) {
	t.T.Helper()
	t.Must(t.apply(text))
	t.Eventually(func() error {
		cm := configMap("")
		cm.Name = teams.ReportConfigMap
		if err := t.Objects.Get(t.T.Context(), client.ObjectKeyFromObject(cm), cm); err != nil {
			return err
		}
		if report, err := teams.DecodeReport(cm.Data[teams.ReportKey]); report.InForce != text {
			return fmt.Errorf("in force is %q: %w", report.InForce, err)
		}
		return nil
	})
}

func (t team) gang(name string) cluster.PodBuilder {
	return t.Gang(name).GPUs(8).Select(clustertest.PoolLabel, t.pool)
}

func (t team) run(b cluster.PodBuilder, n int, standing gang.Standing) []*corev1.Pod {
	t.T.Helper()
	job := b.Job(n)
	t.Create(job)
	return t.runsAs(job.Name, n, standing)
}

func (t team) runsAs(name string, n int, standing gang.Standing) []*corev1.Pod {
	t.T.Helper()
	t.WaitRecord(name, func(r *gang.Record) error {
		if r.Phase != gang.Running || r.State.Standing != standing {
			return fmt.Errorf("it is %s and %q, not %q", r.Phase, r.State.Standing, standing)
		}
		return nil
	})
	return t.WaitRunning(name, n)
}

func (t team) enqueue(b cluster.PodBuilder, n int, reason gang.Reason, parts ...string) *gang.Record {
	t.T.Helper()
	job := b.Job(n)
	t.Create(job)
	return t.WaitReason(job.Name, gang.Queued, reason, parts...)
}

// shows waits until muster teams gives the team's guarantee, use, borrowing and waiting GPUs.
func (t team) shows(want string) (shown inspect.Team) {
	t.T.Helper()
	t.Eventually(func() error {
		var list struct{ Items []inspect.Team }
		out, err := t.Muster.Output(t.T.Context(), "teams", "-o", "json")
		if err != nil || json.Unmarshal(out, &list) != nil {
			return fmt.Errorf("%s: %w", out, err)
		}
		for _, shown = range list.Items {
			if shown.Name == t.name && fmt.Sprint(shown.Kinds[0].Guarantee, shown.Kinds[0].Used, shown.Kinds[0].Borrowed, shown.WaitingGPUs) == want {
				return nil
			}
		}
		return fmt.Errorf("%s does not have %s: %+v", t.name, want, list.Items)
	})
	return shown
}

func (t team) prints(command string, parts ...string) {
	t.T.Helper()
	t.Eventually(func() error {
		out, err := t.Muster.Output(t.T.Context(), append(strings.Fields(command), "-n", t.Namespace)...)
		for _, part := range parts {
			if !strings.Contains(string(out), part) {
				return fmt.Errorf("muster %s lacks %q: %w\n%s", command, part, err, out)
			}
		}
		return err
	})
}

func (t team) leader() (leader *cluster.Replica) {
	t.T.Helper()
	t.Eventually(func() (err error) {
		leader, err = t.Muster.Leader(t.T.Context())
		return err
	})
	return leader
}

func (t team) changeLeader(end func(*cluster.Replica)) {
	t.T.Helper()
	old := t.leader()
	end(old)
	t.Must(old.Start(t.T.Context()))
	t.leader()
}

// counts waits until a metric of the leader is above zero.
func (t team) counts(name string, labels ...string) {
	t.T.Helper()
	t.Eventually(func() error {
		if metrics, err := t.leader().Metrics(t.T.Context()); metrics.Sum(name, labels...) == 0 {
			return fmt.Errorf("%s%v is 0: %w", name, labels, err)
		}
		return nil
	})
}

package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
)

// fillCluster runs a gang that needs every GPU, which no leaked reservation would let start.
func (r *run) fillCluster(name string) {
	r.T.Helper()
	r.CreatePods(r.Gang(name).Label(LabelWorkload, name).Label(LabelSize, fmt.Sprint(nodes)).GPUs(8).Set("ttl", "1s").Pods(nodes)...)
	for _, pod := range r.WaitRunning(name, nodes) {
		r.Exit(pod, 0)
	}
	r.Eventually(r.empty)
}

func (r *run) empty() error {
	ours := client.MatchingLabels{gang.LabelManagedBy: gang.Manager}
	err := r.collectOrphans()
	for list, labels := range map[client.ObjectList]client.MatchingLabels{
		&corev1.PodList{}: nil, &batchv1.JobList{}: nil, &corev1.ConfigMapList{}: ours, &corev1.ServiceList{}: ours,
	} {
		r.Must(r.Objects.List(r.ctx, list, client.InNamespace(r.Namespace), labels))
		items, bad := meta.ExtractList(list)
		r.Must(bad)
		for _, item := range items {
			err = errors.Join(err, fmt.Errorf("invariant %d: %T %s is left", NothingLeft, item, item.(client.Object).GetName()))
		}
	}
	return err
}

// checkNothingLeft follows a run in which every workload was deleted in the
// end. A Job that was left suspended would never have finished, and so not got here.
func (r *run) checkNothingLeft(idle goroutines) {
	r.T.Helper()
	r.Eventually(r.empty)
	r.fillCluster("last")
	r.Eventually(func() error {
		metrics, err := r.leader().Metrics(r.ctx)
		r.Must(err)
		if reserved, gangs := metrics.Sum("muster_reserved_pods"), metrics.Sum("muster_gangs"); reserved+gangs > 0 {
			return fmt.Errorf("invariant %d: the leader still has %v gangs and %v reserved pods", NothingLeft, gangs, reserved)
		}
		// Idle connections come and go, each with a few goroutines. Muster's own are exact.
		const connections = 25
		if now := r.goroutines(); now.own > idle.own || now.all > idle.all+connections {
			return fmt.Errorf("invariant %d: %d goroutines, %d of them Muster's; there were %d and %d\n%s", NothingLeft, now.all, now.own, idle.all, idle.own, now.stacks)
		}
		return nil
	})
}

func (r *run) leader() *cluster.Replica {
	leader, err := r.Muster.Leader(r.ctx)
	r.Must(err)
	return leader
}

type goroutines struct {
	// own have a frame in Muster's code.
	all, own int
	stacks   string
}

func (r *run) goroutines() (g goroutines) {
	response, err := http.Get(r.leader().PprofURL + "/debug/pprof/goroutine?debug=2")
	r.Must(err)
	defer response.Body.Close()
	dump, err := io.ReadAll(response.Body)
	r.Must(err)
	for stack := range strings.SplitSeq(string(dump), "\n\n") {
		if g.all++; strings.Contains(stack, "muster/muster/") {
			g.own, g.stacks = g.own+1, g.stacks+stack+"\n\n"
		}
	}
	return g
}

// idleGoroutines waits for two equal counts in a row, so that no passing goroutine raises the mark.
func (r *run) idleGoroutines() (idle goroutines) {
	r.Eventually(func() error {
		before := idle
		if idle = r.goroutines(); idle.own != before.own || idle.own == 0 {
			return fmt.Errorf("there were %d goroutines of Muster's, and are %d", before.own, idle.own)
		}
		return nil
	})
	return idle
}

// keepEvidence saves the history and the logs, which a seed alone does not bring back: it fixes the script, not the timing.
func (r *run) keepEvidence(history History) {
	dir, err := os.MkdirTemp("", "muster-chaos-")
	r.Must(err)
	file, err := os.Create(filepath.Join(dir, "history.jsonl"))
	r.Must(err)
	defer file.Close()
	for _, change := range history.Changes {
		r.Must(json.NewEncoder(file).Encode(change))
	}
	for _, replica := range r.Muster.Replicas {
		r.Must(os.WriteFile(filepath.Join(dir, filepath.Base(replica.LogFile)), []byte(replica.Log()), 0o600))
	}
	r.Must(os.WriteFile(filepath.Join(dir, "muster-scheduler.log"), []byte(r.MusterScheduler.Log()), 0o600))
	r.Must(os.WriteFile(filepath.Join(dir, "kube-scheduler.log"), []byte(r.Scheduler.Log()), 0o600))
	r.T.Logf("the history and the logs are in %s", dir)
}

// Package recovery tests that gangs survive, on a real control plane. Each
// scenario runs twice: beside a Muster that stays up, and beside one that is
// killed wherever the scenario allows it. To run one:
//
//	go test ./test/integration/recovery -run 'Killed/a_drain'
package recovery

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

// The limits are so long that only the fake clock reaches them, however slow the machine.
const (
	nodeTimeout        = 40 * time.Minute
	terminationTimeout = 80 * time.Minute
	replaceTimeout     = 120 * time.Minute
	startTimeout       = 160 * time.Minute
)

// scenarios are keyed by what they show.
type scenarios map[string]func(*scene)

// The shared cluster is the benchmark's.
func TestMain(m *testing.M) { clustertest.Main(m, cluster.Options{Direct: true}) }

func TestSteady(t *testing.T) { perform(t, &stage{}, everyScenario()) }
func TestKilled(t *testing.T) { perform(t, &stage{kills: true}, everyScenario()) }

// Unlabelled pods take another path in the cluster's own scheduler.
func TestOwnScheduler(t *testing.T) { perform(t, &stage{kills: true, ownScheduler: true}, unlabelled) }

func everyScenario() scenarios {
	all := scenarios{}
	for _, some := range []scenarios{restarts, outcomes, jobPolicies, containers, logs, timeouts, budgets, replacements, nodeFaults, elasticity, services, windows, progress, quotas, unlabelled} {
		maps.Copy(all, some)
	}
	return all
}

func perform(t *testing.T, st *stage, all scenarios) {
	t.Parallel()
	st.cluster = clustertest.Start(t, cluster.Options{
		FakeClock: true, PatientFilter: true, OwnScheduler: st.ownScheduler,
		Flags: []string{
			fmt.Sprint("--node-timeout=", nodeTimeout), fmt.Sprint("--termination-timeout=", terminationTimeout),
			fmt.Sprint("--replace-timeout=", replaceTimeout), fmt.Sprint("--start-timeout=", startTimeout),
			"--barrier-timeout=45s", "--bind-timeout=20m",
		},
		// Kubernetes' own eviction from a lost node goes by the real clock, and must not come first.
		ControlPlane: controlplane.Options{APIServerFlags: []string{
			"--default-not-ready-toleration-seconds=86400", "--default-unreachable-toleration-seconds=86400",
		}},
	})
	st.play(t, all)
}

package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/teams"
)

// The metrics of teams. A namespace that is in none is a team of its own.
var (
	gpuSeconds = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_gpu_seconds_total", Help: "GPU time, by the team that it was held or reserved for and by what for.",
	}, []string{"team", "state"})
	LostGPUSeconds = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_lost_gpu_seconds_total", Help: "GPU time of the attempts that preemption ended. Checkpoints may have saved some of it.",
	}, []string{"team"})
	teamGPUs = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "muster_team_gpus", Help: "GPUs of a team: its guarantee, those that it uses, those of them that it borrows, and those that wait.",
	}, []string{"team", "state"})
	TeamsRefused = factory.NewGauge(prometheus.GaugeOpts{
		Name: "muster_teams_refused", Help: "1 on the leader while the teams' ConfigMap has a mistake, and is not in force.",
	})
)

// TeamSeries drops the series of the teams that are no longer reported.
type TeamSeries struct{ known sets.Set[string] }

// Update sets the gauges, and charges each team for holding the GPUs of its activities for some time.
func (t *TeamSeries) Update(statuses []teams.Status, activities map[string]map[gang.Activity]int64, elapsed time.Duration) {
	current := sets.New[string]()
	for _, s := range statuses {
		current.Insert(s.Name)
		var sum teams.KindStatus
		for _, k := range s.Kinds {
			sum.Guarantee, sum.Used, sum.Borrowed = sum.Guarantee+k.Guarantee, sum.Used+k.Used, sum.Borrowed+k.Borrowed
		}
		for state, gpus := range map[string]int64{"guarantee": sum.Guarantee, "used": sum.Used, "borrowed": sum.Borrowed, "waiting": s.WaitingGPUs} {
			teamGPUs.WithLabelValues(s.Name, state).Set(float64(gpus))
		}
		for _, activity := range gang.Activities() {
			gpuSeconds.WithLabelValues(s.Name, string(activity)).Add(float64(activities[s.Name][activity]) * elapsed.Seconds())
		}
		LostGPUSeconds.WithLabelValues(s.Name)
	}
	for name := range t.known.Difference(current) {
		gpuSeconds.DeletePartialMatch(prometheus.Labels{"team": name})
		teamGPUs.DeletePartialMatch(prometheus.Labels{"team": name})
		LostGPUSeconds.DeleteLabelValues(name)
	}
	t.known = current
}

// Forget drops all of them.
func (t *TeamSeries) Forget() { t.Update(nil, nil, 0) }

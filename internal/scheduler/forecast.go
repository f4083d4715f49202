package scheduler

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/volumes"
)

// forecastLife is how long after a gang's latest pod its answer is remembered.
const forecastLife = 5 * time.Second

// Forecast guesses, on any replica, whether a new gang finds room at once. Nothing rests on it but time.
type Forecast struct {
	config Config

	mu      sync.Mutex
	answers map[gang.Key]*forecast
}

type forecast struct {
	fits  bool
	asked time.Time
	// room is what the gang is expected to take, until the cache counts it. So a burst of gangs is not promised the same nodes.
	room []place.Assignment
}

// NewForecast uses the cache, the wall clock and the preferred topology of a configuration.
func NewForecast(config Config) *Forecast {
	return &Forecast{config: config, answers: map[gang.Key]*forecast{}}
}

// Recall gives the answer that a gang's other pods have had, if it is known.
func (f *Forecast) Recall(key gang.Key) (fits, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	answer, now := f.answers[key], f.config.WallClock.Now()
	if answer == nil || now.Sub(answer.asked) > forecastLife {
		return false, false
	}
	answer.asked = now
	return answer.fits, true
}

// Forget drops the answer for a gang.
func (f *Forecast) Forget(key gang.Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.answers, key)
}

// Fits reports whether so many pods like one would fit, and gain by an early plan. A dry run is not remembered.
func (f *Forecast) Fits(typical *member.Member, size int, needs volumes.Needs, dryRun bool) bool {
	w := wantOf(lifecycle.EarlyWant(typical, size), nil, needs)
	request := w.request.Outside(slices.Sorted(maps.Keys(f.config.Cache.Notices())))
	request.PreferTopology = f.config.PreferTopology

	f.mu.Lock()
	defer f.mu.Unlock()
	answer := &forecast{asked: f.config.WallClock.Now()}
	maps.DeleteFunc(f.answers, func(_ gang.Key, old *forecast) bool { return answer.asked.Sub(old.asked) > forecastLife })
	delete(f.answers, typical.Gang)
	f.config.Cache.WithCluster(func(cluster *place.Cluster) {
		f.addPromised(cluster)
		placement, short := cluster.Plan(request)
		if answer.fits = short == nil && !w.unbound[0] && suitsEarlyPlan(cluster, request, placement, typical.Index != gang.NoIndex); answer.fits {
			for _, node := range placement {
				answer.room = append(answer.room, place.Assignment{Node: node, Demand: typical.Demand})
			}
		}
	})
	if !dryRun {
		f.answers[typical.Gang] = answer
	}
	return answer.fits
}

func (f *Forecast) addPromised(cluster *place.Cluster) {
	for key, answer := range f.answers {
		if answer.room != nil && f.config.Cache.Counts(key) {
			answer.room = nil
		}
		for _, a := range answer.room {
			cluster.Add(a.Node, a.Demand)
		}
	}
}

// suitsEarlyPlan is false if a node would have to be nominated, which is cheaper while the pod is gated.
// It is also false if the plan keeps neighbouring ranks together, and the pods do not say which they are.
func suitsEarlyPlan(cluster *place.Cluster, r place.Request, p place.Placement, indexed bool) bool {
	if cluster.Len() > binder.SampleSize && slices.Contains(cluster.Interchangeable(r, p), false) {
		return false
	}
	nodes := sets.New(p...).Len()
	return indexed || nodes == 1 || nodes == len(p) && len(r.PreferTopology) == 0
}

package scheduler

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/teams"
)

// ReasonCapped is what the filter says of a node on which an unlabelled pod would take its team over a cap.
const ReasonCapped = "node(s) would take the pod's team over its cap of GPUs in Muster"

// admissionLife is how long a pod that has passed the filter counts against its cap without a node.
const admissionLife = 10 * time.Second

// admissions are the unlabelled pods that kube-scheduler is about to bind. It filters the next before Muster sees that.
type admissions struct {
	sync.Mutex
	pods map[types.UID]admission
}

type admission struct {
	team string
	gpus place.Resources
	at   time.Time
}

// heldByTeam remembers what each team holds, for one look at several pods.
type heldByTeam map[string]place.Resources

// overCap lists the nodes on which a pod would take its team over a cap. The caller holds s.admitted.
func (s *Scheduler) overCap(p unlabelledPod, offered []string, known heldByTeam, gone ...types.UID) (refused []string) {
	policy := s.policy.Load()
	team := policy.TeamOf(p.ref.Namespace)
	if p.gpus == nil || len(team.Cap.Kinds) == 0 {
		return nil
	}
	if _, counted := known[team.Name]; !counted {
		known[team.Name] = s.heldBy(policy, team, append(gone, p.ref.UID))
	}
	held, gpus := known[team.Name], p.gpus.Resources
	if team.Cap.Exceeded(held, gpus) != "" {
		return slices.Clone(offered)
	}
	if len(policy.Teams.Pools) > 0 {
		s.config.Cache.Inspect(func(nodes cache.Nodes) {
			for _, node := range offered {
				if team.Cap.Exceeded(held, place.Amount(policy.Teams.PoolOf(nodes.Node(node)), gpus.Sum(policy.GPUs))) != "" {
					refused = append(refused, node)
				}
			}
		})
	}
	return refused
}

// heldBy counts a pod that is on its way against every pool, as its node is not known.
func (s *Scheduler) heldBy(policy *queue.Config, team *teams.Team, except []types.UID) place.Resources {
	held := s.config.Cache.GPUsOf(func(namespace string) bool { return policy.Teams.NameOf(namespace) == team.Name }, policy.GPUs)
	var total place.Total
	s.config.Cache.Inspect(func(nodes cache.Nodes) {
		for _, a := range held {
			if delete(s.admitted.pods, a.Pod); !slices.Contains(except, a.Pod) {
				policy.CountPod(&total, a.Demand.Resources, false, policy.Teams.PoolOf(nodes.Node(a.Node)))
			}
		}
	})
	maps.DeleteFunc(s.admitted.pods, func(_ types.UID, a admission) bool { return s.config.WallClock.Since(a.at) > admissionLife })
	var everyPool []teams.Kind
	for _, pool := range policy.Teams.Pools {
		everyPool = append(everyPool, pool.Name)
	}
	for uid, a := range s.admitted.pods {
		if a.team == team.Name && !slices.Contains(except, uid) {
			policy.CountPod(&total, a.gpus, false, everyPool...)
		}
	}
	return total.Resources()
}

func (s *Scheduler) admit(p unlabelledPod) {
	if team := s.policy.Load().TeamOf(p.ref.Namespace); p.gpus != nil && len(team.Cap.Kinds) > 0 {
		if s.admitted.pods == nil {
			s.admitted.pods = map[types.UID]admission{}
		}
		s.admitted.pods[p.ref.UID] = admission{team.Name, p.gpus.Resources, s.config.WallClock.Now()}
	}
}

// isGuaranteedToOthers reports whether a pod is a member of a guaranteed gang outside a namespace's team.
func (s *Scheduler) isGuaranteedToOthers(uid types.UID, namespace string) (is bool) {
	pod, config := s.config.Cache.Pod(uid), s.Teams()
	if pod != nil && pod.Member != nil && config.NameOf(pod.Namespace) != config.NameOf(namespace) {
		s.withGang(pod.Member.Gang, func(g *gangState) { is = g.standing == gang.Guaranteed })
	}
	return is
}

// isCappedOn reports whether the filter would refuse a pod even once its victims have gone.
func (s *Scheduler) isCappedOn(p unlabelledPod, node string, victims []types.UID) bool {
	if p.gpus == nil {
		return false
	}
	s.admitted.Lock()
	defer s.admitted.Unlock()
	return len(s.overCap(p, []string{node}, heldByTeam{}, victims...)) > 0
}

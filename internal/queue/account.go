package queue

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
)

// account is what one team may have and holds, in one pass.
type account struct {
	*teams.Team
	// title is what messages call it.
	title string
	// used is all that it holds, once pass.countUse has run, and charged is what is set aside under its cap.
	used, charged place.Resources
	// left is what guaranteed gangs and unlabelled pods leave of its guarantee.
	left place.Resources
}

// TeamOf gives a namespace that no team names a team of its own, with the cap and the weight of the flags.
func (c *Config) TeamOf(namespace string) *teams.Team {
	if t := c.Teams.Of(namespace); t != nil {
		return t
	}
	t := &teams.Team{Name: c.Teams.NameOf(namespace), Weight: max(c.Weights[namespace], 1)}
	if len(c.Caps) > 0 {
		list := corev1.ResourceList{}
		maps.Copy(list, c.Caps[anyNamespace])
		maps.Copy(list, c.Caps[namespace])
		t.Cap = teams.LimitsOf(list)
	}
	return t
}

func (p *pass) accountOf(namespace string) *account {
	if a := p.accounts[namespace]; a != nil {
		return a
	}
	if p.accounts == nil {
		p.accounts, p.teams = map[string]*account{}, map[string]*account{}
	}
	t := p.TeamOf(namespace)
	if p.teams[t.Name] == nil {
		a := &account{Team: t, title: "team " + t.Name, left: t.Guarantee.Amounts}
		if p.Teams.Of(namespace) == nil {
			a.title = "namespace " + namespace
		}
		p.teams[t.Name] = a
	}
	p.accounts[namespace] = p.teams[t.Name]
	return p.teams[t.Name]
}

func (p *pass) poolOf(node string) teams.Kind {
	if len(p.Teams.Pools) == 0 {
		return ""
	}
	pool, known := p.pools[node]
	if !known {
		if pool = p.Teams.PoolOf(p.Cluster.Node(node)); p.pools == nil {
			p.pools = map[string]teams.Kind{}
		}
		p.pools[node] = pool
	}
	return pool
}

// CountPod adds what one pod counts for against a cap. A GPU counts as its resource, and again as each pool that it may be in.
// Of a pod that is in no gang, only the GPUs count.
func (c *Config) CountPod(total *place.Total, demand place.Resources, isMember bool, pools ...teams.Kind) {
	gpus := demand.Sum(c.GPUs)
	if isMember {
		total.Add(demand)
		total.AddAmount(corev1.ResourcePods, 1)
	} else if gpus > 0 {
		total.Add(demand.Only(c.GPUs))
	}
	for _, pool := range pools {
		if pool != "" {
			total.AddAmount(pool, gpus)
		}
	}
}

func (p *pass) count(total *place.Total, assignments []place.Assignment, isGang bool) {
	for i := range assignments {
		p.CountPod(total, assignments[i].Demand.Resources, isGang, p.poolOf(assignments[i].Node))
	}
}

// charge is count for a gang.
func (p *pass) charge(assignments []place.Assignment) place.Resources {
	var total place.Total
	p.count(&total, assignments, true)
	return total.Resources()
}

// countUse fills in what each team holds, before anything starts.
func (p *pass) countUse() {
	totals := map[*account]*place.Total{}
	for _, h := range p.Holders {
		if h.Resident {
			continue
		}
		a := p.accountOf(h.Namespace)
		if totals[a] == nil {
			totals[a] = &place.Total{}
		}
		p.count(totals[a], h.Assignments, h.Gang)
	}
	for a, total := range totals {
		a.used = total.Resources()
	}
}

package place_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/heap"
)

func inNamespace(name string) edit { return func(p *corev1.Pod) { p.Namespace = name } }

func deleted(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }

// antiTerm edits the term that avoids made.
func antiTerm(change func(*corev1.PodAffinityTerm)) edit {
	return func(p *corev1.Pod) {
		change(&p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0])
	}
}

// outsider is a pod that takes no resources, with the label app=web.
func outsider(edits ...edit) place.Demand {
	return member("", append([]edit{labelled("app=web")}, edits...)...).Demand
}

func twoZones() *place.Cluster {
	c := clusterOf(node{name: "a", labels: "zone=1"}, node{name: "b", labels: "zone=1"}, node{name: "c", labels: "zone=2"}, node{name: "d", labels: "zone=2"})
	c.SetNamespace("other", pairs("tier=prod"))
	return c
}

func TestRulesAgainstOtherPods(t *testing.T) {
	const host = corev1.LabelHostname
	type on = map[string]place.Demand
	one := func(edits ...edit) []place.Member { return times(1, member("gpu=8", edits...)) }
	inTier := func(tier string) edit {
		return antiTerm(func(term *corev1.PodAffinityTerm) {
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: pairs("tier=" + tier)}
		})
	}
	for name, tc := range map[string]struct {
		pods    on
		members []place.Member
		want    string
	}{
		"its anti-affinity keeps it out of a domain":  {on{"b": outsider()}, one(avoids("zone", "web")), "c"},
		"and so does another pod's":                   {on{"b": outsider(avoids("zone", "train"))}, one(), "c"},
		"even while that pod terminates":              {on{"b": outsider(avoids("zone", "train"), deleted)}, one(), "c"},
		"or is only expected":                         {on{"b": outsider(avoids("zone", "train")).Expected()}, one(), "c"},
		"which binds only the members it selects":     {on{"b": outsider(avoids("zone", "train"))}, append(one(), one(labelled("app=ps"))...), "c b"},
		"a term is for its pod's namespace":           {on{"b": outsider(avoids("zone", "train"), inNamespace("other"))}, one(), "b"},
		"or those that it selects by label":           {on{"b": outsider(inNamespace("other"))}, one(avoids("zone", "web"), inTier("prod")), "c"},
		"and then not for its own":                    {on{"b": outsider()}, one(avoids("zone", "web"), inTier("prod")), "b"},
		"a member that runs counts as any other pod":  {on{"a": member("").Demand}, append(one(avoids("zone", "train")), at("a")), "c a"},
		"affinity draws it to a domain":               {on{"d": outsider()}, one(follows("zone", "web")), "d"},
		"also that of a terminating pod":              {on{"d": outsider(deleted)}, one(follows(host, "web")), "d"},
		"affinity to its own kind joins what runs":    {on{"d": member("").Demand}, times(2, member("gpu=8", follows("zone", "train"))), "d c"},
		"affinity to a sibling places that one first": {on{"a": demand("gpu=8")}, append(one(follows("zone", "ps")), one(labelled("app=ps"))...), "d c"},
		"spread counts other pods":                    {on{"a": member("").Demand, "b": member("").Demand}, times(3, member("", spreads("zone", 1))), "c c a"},
		"but none that terminates or is elsewhere":    {on{"a": member("", deleted).Demand, "b": member("", inNamespace("other")).Demand}, one(spreads("zone", 1)), "a"},
		"a label that numbers pods can be selected": {
			on{"a": outsider(labelled("pod-index=0")), "b": outsider(labelled("pod-index=1")), "c": outsider(labelled("pod-index=0"))},
			times(2, member("gpu=8", avoids(host, ""), antiTerm(func(term *corev1.PodAffinityTerm) { term.LabelSelector.MatchLabels = pairs("pod-index=0") }))), "b d",
		},
		"an expected pod meets no affinity": {
			on{"d": outsider().Expected()}, one(follows("zone", "web")), "0 of 1 pods fit: pod affinity on zone rules out the nodes with room",
		},
		"one pod must meet all terms of affinity": {
			on{"c": outsider(), "d": outsider(labelled("app=db"))}, one(follows("zone", "web"), follows("zone", "db")),
			"0 of 1 pods fit: pod affinity on zone rules out the nodes with room",
		},
		"affinity to its own kind is no mere preference": {
			nil, times(3, member("gpu=8", follows("zone", "train"))), "2 of 3 pods fit: pod affinity on zone rules out the nodes with room",
		},
		"the shortfall says whose rule it is": {
			on{"a": outsider(avoids("zone", "train"))}, times(3, member("gpu=8")), "2 of 3 pods fit: another pod's anti-affinity on zone rules out the nodes with room",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, r := twoZones(), place.Request{Members: tc.members}
			for node, d := range tc.pods {
				c.Add(node, d)
			}
			placement, short := c.Plan(r)
			if got := outcome(placement, short); got != tc.want || c.Fits(r) != (short == nil) {
				t.Errorf("got %q, want %q; Fits says %v", got, tc.want, c.Fits(r))
			}
		})
	}
}

func TestEveryJobMayRepelAllOthers(t *testing.T) {
	const jobs = 100
	c := largeCluster(jobs+1, func(int) int { return 0 })
	for i := range jobs {
		job := fmt.Sprint(i)
		c.Add(fmt.Sprintf("node-%04d", i), outsider(labelled("app="+job), avoids(corev1.LabelHostname, ""), antiTerm(func(term *corev1.PodAffinityTerm) {
			term.LabelSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{job}}}}
		})))
	}
	if got := outcome(c.Plan(place.Request{Members: times(1, member(""))})); got != "node-0100" {
		t.Errorf("got %q, want the one node that no job has", got)
	}
}

func TestClonesKeepTheirOwnPods(t *testing.T) {
	c, r := twoZones(), place.Request{Members: times(1, member(""))}
	c.Add("a", outsider(avoids("zone", "train")))
	clone := c.Clone()
	clone.Remove("a", outsider(avoids("zone", "train")))
	c.Add("c", outsider(avoids(corev1.LabelHostname, "train")))
	if got, other := outcome(c.Plan(r)), outcome(clone.Plan(r)); got != "d" || other != "a" {
		t.Errorf("planned %q on the original and %q on the clone", got, other)
	}
}

func TestAnEmptyClusterTakesAffinityAsMet(t *testing.T) {
	c := twoZones().Empty()
	if !c.Fits(place.Request{Members: times(3, member("gpu=8", follows("zone", "web")))}) {
		t.Error("the pods to join may yet come")
	}
	if c.Fits(place.Request{Members: times(1, member("", follows("rack", "web")))}) {
		t.Error("no node has the label")
	}
}

func TestAMemberMovesWithinItsRules(t *testing.T) {
	c, p := twoZones(), place.Placement{"a"}
	r := place.Request{Members: times(1, member("", avoids("zone", "train")))}
	count(c, r, p)
	if got, _ := c.Move(r, p, 0, []string{"b"}); got != "b" {
		t.Errorf("moved to %q: the member repels itself", got)
	}

	c, r = twoZones(), place.Request{Members: times(1, member(""))}
	count(c, r, p)
	c.Add("d", outsider(avoids("zone", "train")))
	for _, move := range []func(place.Request, place.Placement, int, []string) (string, bool){c.Move, c.Twin} {
		if got, ok := move(r, p, 0, []string{"c"}); ok {
			t.Errorf("moved to %s, beside a pod that repels it", got)
		}
	}
}

func TestRelated(t *testing.T) {
	c := twoZones()
	c.Add("a", outsider(avoids("zone", "repelled")))
	var requests []*place.Request
	for _, e := range []edit{labelled("app=plain"), labelled("app=repelled"), avoids("zone", "rival"), labelled("app=rival")} {
		requests = append(requests, &place.Request{Members: times(1, member("", e))})
	}
	if got, want := c.Related(requests), []bool{false, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// indexed is a pod of a Job of 100, with its usual labels.
func indexed(i int, edits ...edit) place.Member {
	job := fmt.Sprint("training-run-", i/100)
	return member("", append(edits, labelled(fmt.Sprintf("app=%s job-name=%[1]s %s=%[1]s %[3]s=%036[4]d %[5]s=%[6]d",
		job, batchv1.JobNameLabel, batchv1.ControllerUidLabel, i/100, batchv1.JobCompletionIndexAnnotation, i%100)))...)
}

func TestPodsOfOneTemplateShareTheirTraits(t *testing.T) {
	traits := make([]*place.Traits, 5000)
	before := heap.Live()
	for i := range traits {
		traits[i] = indexed(i, avoids("zone", fmt.Sprint("training-run-", i/100))).Demand.Traits
	}
	each := (heap.Live() - before) / float64(len(traits))
	runtime.KeepAlive(traits)
	if t.Logf("%.0f bytes a pod", each); each > 160 {
		t.Error("that is more than an index and a few pointers")
	}
}

// BenchmarkPlanAmongPods clones and plans 8 pods on 5,000 nodes with 50,000 pods, of which a tenth have anti-affinity.
func BenchmarkPlanAmongPods(b *testing.B) {
	c := largeCluster(5000, func(int) int { return 0 })
	for i := range 50_000 {
		var edits []edit
		if i/100%10 == 0 {
			edits = append(edits, avoids(corev1.LabelHostname, fmt.Sprint("training-run-", i/100)))
		}
		c.Add(fmt.Sprintf("node-%04d", i%5000), indexed(i, edits...).Demand)
	}
	for name, m := range map[string]place.Member{
		"no rule":       member("gpu=8"),
		"repelled":      member("gpu=8", labelled("app=training-run-0")),
		"anti-affinity": member("gpu=8", avoids("rack", "training-run-1")),
		"affinity":      member("gpu=8", follows("rack", "training-run-1")),
	} {
		b.Run(name, func(b *testing.B) {
			r := place.Request{Members: times(8, m)}
			for b.Loop() {
				if _, short := c.Clone().Plan(r); short != nil {
					b.Fatal(short)
				}
			}
		})
	}
}

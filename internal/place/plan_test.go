package place_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
)

type planCase struct {
	nodes   []node
	members []place.Member
	request place.Request
	want    string
}

func runPlans(t *testing.T, cases map[string]planCase) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c, r := clusterOf(tc.nodes...), tc.request
			r.Members = tc.members
			placement, short := c.Plan(r)
			if got := outcome(placement, short); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
			if fits := c.Fits(r); fits != (short == nil) {
				t.Errorf("Fits is %v", fits)
			}
			if lacks := c.Lacks(r); outcome(placement, lacks) != tc.want {
				t.Errorf("Lacks is %v", lacks)
			}
		})
	}
}

var (
	two   = []node{{name: "a"}, {name: "b"}}
	zoned = []node{{name: "a", labels: "zone=1"}, {name: "b", labels: "zone=1"}, {name: "c", labels: "zone=2"}}
)

func TestPacking(t *testing.T) {
	runPlans(t, map[string]planCase{
		"the fullest node comes first": {
			nodes:   []node{{name: "a"}, {name: "b", used: "gpu=2"}, {name: "c", used: "gpu=7"}},
			members: times(3, member("gpu=1")), want: "c b b",
		},
		"CPU decides where GPUs do not": {
			nodes: []node{{name: "a"}, {name: "b", used: "cpu=8"}}, members: times(1, member("cpu=1")), want: "b",
		},
		"a pod without GPUs keeps off GPU nodes": {
			nodes:   []node{{name: "a", used: "gpu=8 cpu=60"}, {name: "b"}, {name: "c", has: "gpu=0"}},
			members: []place.Member{member("cpu=1"), member("gpu=8")}, want: "c b",
		},
		"it takes one if it must, where GPUs are gone": {
			nodes: []node{{name: "a"}, {name: "b", used: "gpu=8"}}, members: times(1, member("cpu=1")), want: "b",
		},
		"the most constrained member goes first": {
			nodes:   []node{{name: "a", labels: "disk=ssd"}, {name: "b"}},
			members: []place.Member{member("gpu=8"), member("gpu=8", selects("disk=ssd"))}, want: "b a",
		},
		"sizes that no greedy order packs": {
			nodes:   []node{{name: "a", has: "gpu=7"}, {name: "b", has: "gpu=7"}},
			members: append(times(2, member("gpu=3")), times(4, member("gpu=2"))...), want: "a b a a b b",
		},
		"a quantity of zero asks for nothing": {nodes: two, members: times(1, member("muster.dev/member=0")), want: "a"},
		"pod slots count": {
			nodes: []node{{name: "a", has: "pods=2", used: "cpu=1"}, {name: "b"}}, members: times(2, member("")), want: "a b",
		},
		"members with one port get a node each": {nodes: two, members: times(2, member("", port(80))), want: "a b"},
		"members with their own ports share a node": {
			nodes: two, members: []place.Member{member("", port(80)), member("", port(81))}, want: "a a",
		},
		"a taken port costs one member one host": {
			nodes:   []node{{name: "a", used: "cpu=1"}, {name: "b", ports: []int32{81}}},
			members: []place.Member{member("gpu=8", port(80)), member("gpu=8", port(81))}, want: "b a",
		},
		"pins go by hostname label": {
			nodes: two, want: "b a",
			members: []place.Member{
				with(member(""), func(m *place.Member) { m.Host = "host-b" }), with(member(""), func(m *place.Member) { m.Host = "host-a" }),
			},
		},
		"taints and cordons keep pods off": {
			nodes:   []node{{name: "a", taint: corev1.TaintEffectNoExecute}, {name: "b", cordoned: true}, {name: "c"}},
			members: times(1, member("")), want: "c",
		},
		"a toleration opens a cordoned node": {
			nodes: []node{{name: "a", cordoned: true}}, members: times(1, member("", tolerates(corev1.TaintNodeUnschedulable))), want: "a",
		},
		"a soft taint is the last resort": {
			nodes: []node{{name: "a", taint: corev1.TaintEffectPreferNoSchedule}, {name: "b"}}, members: times(2, member("gpu=8")), want: "b a",
		},
		"preferred affinity beats packing": {
			nodes: []node{{name: "a", used: "gpu=4"}, {name: "b", labels: "cache=warm"}}, members: times(1, member("gpu=1", prefers("cache", "warm"))), want: "b",
		},
		"a volume ties a member to its zone": {
			nodes: zoned, members: []place.Member{with(member(""), volumeIn("zone", "2")), with(member(""), volumeIn("zone", "1"))}, want: "c a",
		},
		"the caller's cost beats packing": {
			nodes: []node{{name: "a", used: "gpu=4"}, {name: "b"}}, members: times(1, member("gpu=1")), want: "b",
			request: place.Request{Cost: func(node string) int64 { return -int64(node[0]) }},
		},
	})
}

func TestSecondThoughts(t *testing.T) {
	old := func(node string) place.Member {
		return with(member("gpu=8"), func(m *place.Member) { m.Prefer = node })
	}
	runPlans(t, map[string]planCase{
		"members return to their old nodes": {nodes: zoned, members: []place.Member{old("c"), old("a")}, want: "c a"},
		"one lost node moves one member":    {nodes: zoned, members: []place.Member{old("gone"), old("a")}, want: "b a"},
		"old nodes yield to a required topology": {
			nodes: zoned, members: []place.Member{old("c"), old("a")}, request: place.Request{Topology: "zone"}, want: "a b",
		},
		"an avoided node is left out, even an old one": {
			nodes: two, members: []place.Member{old("a")}, request: place.Request{Avoid: []string{"a"}}, want: "b",
		},
		"an avoided node is used if it must be": {
			nodes: two, members: times(2, member("gpu=8")), request: place.Request{Avoid: []string{"a"}}, want: "b a",
		},
		"the scheduler's answers are kept": {
			nodes: zoned, want: "b c",
			members: []place.Member{
				with(member(""), func(m *place.Member) { m.Refused = []string{"a"} }), with(member(""), func(m *place.Member) { m.Only = []string{"c"} }),
			},
		},
	})
}

func TestPeers(t *testing.T) {
	runPlans(t, map[string]planCase{
		"anti-affinity by host": {nodes: zoned, members: times(3, member("", avoids(corev1.LabelHostname, "train"))), want: "a b c"},
		"anti-affinity by zone": {nodes: zoned, members: times(2, member("", avoids("zone", "train"))), want: "a c"},
		"anti-affinity binds the pods that it selects too": {
			nodes: two, members: []place.Member{member("", labelled("app=ps"), avoids(corev1.LabelHostname, "train")), member(""), member("")}, want: "a b b",
		},
		"anti-affinity to pods that do not exist": {nodes: two, members: times(2, member("", avoids(corev1.LabelHostname, "web"))), want: "a a"},
		"spread keeps the skew at every step":     {nodes: zoned, members: times(4, member("", spreads("zone", 1))), want: "a c a c"},
		"a full zone still counts for the skew": {
			nodes:   []node{{name: "a", labels: "zone=1"}, {name: "b", labels: "zone=2", used: "gpu=8"}},
			members: times(3, member("gpu=1", spreads("zone", 2))),
			want:    "2 of 3 pods fit: topology spread over zone rules out the nodes with room",
		},
		"a zone that is not selected does not": {nodes: zoned, members: times(3, member("", spreads("zone", 1), selects("zone=1"))), want: "a a a"},
		"affinity to siblings keeps them together": {
			nodes:   []node{{name: "a", labels: "zone=1"}, {name: "b", labels: "zone=2"}, {name: "c", labels: "zone=2"}},
			members: times(2, member("gpu=8", follows("zone", "train"))), want: "b c",
		},
	})
}

func TestTopology(t *testing.T) {
	inRack, nearby := place.Request{Topology: "rack"}, place.Request{PreferTopology: []string{"zone", "rack"}}
	whole := func(n int) []place.Member { return times(n, member("gpu=8")) }
	runPlans(t, map[string]planCase{
		"the tightest rack that holds the gang": {
			nodes: racks(map[string][]int{"z/a": {8, 8, 8}, "z/b": {8, 8, 0}, "z/c": {8, 0, 0}}), members: whole(2), request: inRack, want: "b0 b1",
		},
		"no rack holds it": {
			nodes: racks(map[string][]int{"z/a": {8, 8}, "z/b": {8, 0}}), members: whole(3), request: inRack,
			want: "2 of 3 pods fit in one rack: short of 8 nvidia.com/gpu",
		},
		"no node has the label": {nodes: two, members: whole(1), request: inRack, want: "0 of 1 pods fit in one rack: no suitable node is in such a domain"},
		"a running member fixes the rack": {
			nodes: racks(map[string][]int{"z/a": {8}, "z/b": {0, 8, 8}}), members: append(whole(1), at("b0")), request: inRack, want: "b1 b0",
		},
		"and draws a preference": {
			nodes: racks(map[string][]int{"z/a": {8}, "z/b": {0, 8, 8}}), members: append(whole(1), at("b0")), request: nearby, want: "b1 b0",
		},
		"one zone beats fewer racks": {
			nodes: racks(map[string][]int{"y/a": {8}, "y/b": {8}, "y/c": {8}, "z/d": {8, 8}}), members: whole(3), request: nearby, want: "a0 b0 c0",
		},
		"fewer racks beat a tighter zone": {
			nodes: racks(map[string][]int{"y/a": {8}, "y/b": {8}, "z/c": {8, 8, 8}}), members: whole(2), request: nearby, want: "c0 c1",
		},
		"the last rack is the tightest that will do": {
			nodes: racks(map[string][]int{"z/a": {8, 8, 8}, "z/b": {8, 8}, "z/c": {8}}), members: whole(4), request: nearby, want: "a0 a1 a2 c0",
		},
		"ranks are together by host and then by rack": {
			nodes: racks(map[string][]int{"z/a": {4, 8}, "z/b": {5, 8}}), members: times(6, member("gpu=4")), request: nearby, want: "a0 a1 a1 b0 b1 b1",
		},
		"a whole node is not opened for a tighter rack": {
			nodes: racks(map[string][]int{"z/a": {8}, "z/b": {7, 7}}), members: times(1, member("gpu=1")), request: nearby, want: "b0",
		},
		"a whole rack stays free": {
			nodes: racks(map[string][]int{"z/a": {8, 8}, "z/b": {0, 8}}), members: whole(1), request: nearby, want: "b1",
		},
		"racks of one name in two zones are two racks": {
			nodes: []node{
				{name: "a", labels: "zone=1 rack=r"}, {name: "b", labels: "zone=2 rack=r"}, {name: "c", labels: "zone=1 rack=r"}, {name: "d", labels: "zone=2 rack=r"},
			},
			members: whole(4), request: nearby, want: "a c b d",
		},
		"the cached data draws the gang to a looser rack": {
			nodes: racks(map[string][]int{"y/a": {8}, "z/b": {8, 8}}), members: times(1, member("gpu=8", prefers("zone", "z"))), request: nearby, want: "b0",
		},
		"a member tied to a small rack draws in no other": {
			nodes:   racks(map[string][]int{"z/a": {8, 8, 8}, "z/b": {8, 8}, "z/c": {8}}),
			members: append(whole(3), member("gpu=8", selects("rack=c"))), request: nearby, want: "a0 a1 a2 c0",
		},
		"labels that no node has change nothing": {
			nodes: []node{{name: "a"}, {name: "b", used: "gpu=7"}}, members: times(2, member("gpu=1")), request: nearby, want: "b a",
		},
	})
}

func TestElastic(t *testing.T) {
	whole := func(n int) []place.Member { return times(n, member("gpu=8")) }
	stuck := member("gpu=8", selects("zone=none"))
	runPlans(t, map[string]planCase{
		"as many as fit, lowest ranks first": {nodes: zoned, members: whole(5), request: place.Request{Min: 2}, want: "a b c - -"},
		"not below the minimum":              {nodes: two, members: whole(5), request: place.Request{Min: 3}, want: "2 of 3 pods fit: short of 8 nvidia.com/gpu"},
		"running members count": {
			nodes: []node{{name: "a", used: "gpu=8"}, {name: "b"}}, members: append([]place.Member{at("a")}, whole(2)...), request: place.Request{Min: 2}, want: "a b -",
		},
		"a stuck member is passed over": {nodes: two, members: append(append(whole(1), stuck), whole(1)...), request: place.Request{Min: 2}, want: "a - b"},
		"but never the first": {
			nodes: two, members: append([]place.Member{stuck}, whole(2)...), request: place.Request{Min: 2},
			want: "1 of 2 pods fit: no node matches the node selector or affinity",
		},
		"in the roomiest domain": {nodes: zoned, members: whole(3), request: place.Request{Min: 1, Topology: "zone"}, want: "a b -"},
	})
}

func TestShortfall(t *testing.T) {
	pinned := func(host string) []place.Member {
		return times(1, with(member(""), func(m *place.Member) { m.Host = host }))
	}
	runPlans(t, map[string]planCase{
		"GPUs":                    {nodes: two, members: times(17, member("gpu=1 cpu=1")), want: "16 of 17 pods fit: short of 1 nvidia.com/gpu"},
		"memory and not the GPUs": {nodes: two, members: times(3, member("gpu=1 memory=300Gi")), want: "2 of 3 pods fit: short of 300Gi memory"},
		"two resources": {
			nodes: []node{{name: "a", used: "gpu=8"}, {name: "b", used: "cpu=64"}}, members: times(2, member("gpu=1 cpu=250m")),
			want: "0 of 2 pods fit: short of 500m cpu, 2 nvidia.com/gpu",
		},
		"a resource that nobody offers": {nodes: two, members: times(1, member("example.com/fpga=2")), want: "0 of 1 pods fit: short of 2 example.com/fpga"},
		"pod slots":                     {nodes: []node{{name: "a", has: "pods=1"}}, members: times(2, member("")), want: "1 of 2 pods fit: short of 1 pods"},
		"a port": {
			nodes: []node{{name: "a", ports: []int32{20417}}}, members: times(1, member("", port(20417))),
			want: "0 of 1 pods fit: host port 20417/TCP is taken where there is room",
		},
		"anti-affinity": {
			nodes: zoned, members: times(3, member("", avoids("zone", "train"))), want: "2 of 3 pods fit: pod anti-affinity on zone rules out the nodes with room",
		},
		"an unknown host": {nodes: two, members: pinned("a"), want: `0 of 1 pods fit: no node has the hostname "a"`},
		"a cordoned host": {
			nodes: []node{{name: "a", cordoned: true}}, members: pinned("host-a"), want: `0 of 1 pods fit: host "host-a" is cordoned or tainted; node a is cordoned`,
		},
		"taints": {
			nodes: []node{{name: "a", taint: corev1.TaintEffectNoSchedule}}, members: times(1, member("")),
			want: "0 of 1 pods fit: every matching node is cordoned or tainted; node a has the untolerated taint special:NoSchedule",
		},
		"the taints and cordons behind a shortage, but not on nodes that are too small or not selected": {
			nodes: []node{
				{name: "a", labels: "pool=x"},
				{name: "b", labels: "pool=x", taint: corev1.TaintEffectNoExecute},
				{name: "c", labels: "pool=x", cordoned: true},
				{name: "d", labels: "pool=x", cordoned: true, taint: corev1.TaintEffectNoExecute},
				{name: "e", labels: "pool=x", has: "gpu=0", taint: corev1.TaintEffectNoSchedule},
				{name: "f", cordoned: true},
			},
			members: times(2, member("gpu=8", selects("pool=x"))),
			want:    "1 of 2 pods fit: short of 8 nvidia.com/gpu; 2 nodes, such as c, are cordoned; node b has the untolerated taint special:NoExecute",
		},
		"volumes": {nodes: zoned, members: times(1, with(member(""), volumeIn("zone", "3"))), want: "0 of 1 pods fit: no suitable node can reach its volumes and devices"},
		"the scheduler": {
			nodes: two, members: times(1, with(member(""), func(m *place.Member) { m.Only = []string{} })), want: "0 of 1 pods fit: kube-scheduler refused every suitable node",
		},
		"no nodes":           {members: times(1, member("")), want: "0 of 1 pods fit: the cluster has no nodes"},
		"an absurd quantity": {nodes: two, members: times(8192, member("memory=9Ei")), want: "0 of 8192 pods fit: short of 4Ei memory"},
	})
}

package volumes_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/fixture"
)

func TestNeeds(t *testing.T) {
	type objects = []metav1.Object
	claim := func(name string, edits ...func(*corev1.PersistentVolumeClaim)) metav1.Object {
		c := cluster.NewVolumeClaim("ns", name, "class")
		for _, edit := range edits {
			edit(c)
		}
		return c
	}
	annotated := func(key, value string) func(*corev1.PersistentVolumeClaim) {
		return func(c *corev1.PersistentVolumeClaim) { metav1.SetMetaDataAnnotation(&c.ObjectMeta, key, value) }
	}
	named := func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = "n1" }
	bound, selected := annotated(volume.AnnBindCompleted, "yes"), annotated(volume.AnnSelectedNode, "n2")
	large := func(c *corev1.PersistentVolumeClaim) {
		c.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("1Ti")
	}
	onePod := func(c *corev1.PersistentVolumeClaim) {
		c.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	}
	inherited := func(c *corev1.PersistentVolumeClaim) {
		c.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: "a", UID: "earlier", Controller: new(true)}}
	}
	on := func(node string) metav1.Object {
		pv := cluster.NewVolume(node, "class", node)
		pv.Status.Phase = corev1.VolumeAvailable
		return pv
	}
	dynamic, static, immediate, zonal := cluster.NewStorageClass("class"), cluster.NewStorageClass("class"), cluster.NewStorageClass("class"), cluster.NewStorageClass("class")
	static.Provisioner, immediate.VolumeBindingMode = volume.NotSupportedProvisioner, new(storagev1.VolumeBindingImmediate)
	zonal.AllowedTopologies = []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelHostname, Values: []string{"n0"}}}}}

	for name, c := range map[string]struct {
		claims  string
		objects objects
		reason  gang.Reason
		// want is part of the message, or without a reason the first member's nodes.
		want string
	}{
		"no claim":                    {"a", nil, gang.ReasonVolumeMissing, "a does not exist"},
		"bound":                       {"a", objects{claim("a", named, bound), on("n1")}, "", "n1"},
		"left by an earlier pod":      {"a", objects{claim("a", named, bound, inherited), on("n1")}, gang.ReasonVolumeMissing, "earlier pod"},
		"bound to nothing":            {"a", objects{claim("a", named, bound)}, gang.ReasonVolumeMissing, "n1, which does not exist"},
		"not bound to its volume yet": {"a", objects{claim("a", named), on("n1")}, gang.ReasonVolumeUnbound, "PersistentVolume n1"},
		"a mistyped class":            {"a", objects{claim("a")}, gang.ReasonVolumeUnbound, "class does not exist"},
		"made at once":                {"a", objects{claim("a"), immediate}, gang.ReasonVolumeProvisioning, "to make a volume"},
		"made for its pod":            {"a", objects{claim("a"), dynamic}, "", "n0 n1 n2"},
		"being made":                  {"a", objects{claim("a", selected), dynamic}, gang.ReasonVolumeProvisioning, "on node n2"},
		"made in one zone, or found":  {"a", objects{claim("a"), zonal, on("n2")}, "", "n0 n2"},
		"local volumes":               {"a b", objects{claim("a"), claim("b"), static, on("n0"), on("n2")}, "", "n0 n2"},
		"one shared by two members":   {"a a", objects{claim("a"), static, on("n0")}, "", "n0"},
		"for one pod":                 {"a", objects{claim("a", named, bound, onePod), on("n1")}, "", "n1"},
		"for one pod, but shared":     {"a a", objects{claim("a", named, bound, onePod), on("n1")}, gang.ReasonVolumeUnbound, "ReadWriteOncePod"},
		"too few":                     {"a b", objects{claim("a"), claim("b"), static, on("n0")}, gang.ReasonVolumeUnbound, "b cannot be bound"},
		"too small":                   {"a", objects{claim("a", large), static, on("n0")}, gang.ReasonVolumeUnbound, "0 free"},
		"a fault comes before a wait": {"a b", objects{claim("a"), immediate}, gang.ReasonVolumeMissing, "b does not exist"},
	} {
		var members []*member.Member
		for name := range strings.FieldsSeq(c.claims) {
			members = append(members, &member.Member{Gang: fixture.Key("g"), Name: name, Pending: member.Pending{Claims: []string{name}}})
		}
		needs := volumes.NeedsOf(fixture.Storage(c.objects), members)
		selectors, _ := needs.Of(members[0])
		nodes := slices.DeleteFunc([]string{"n0", "n1", "n2"}, func(node string) bool {
			return slices.ContainsFunc(selectors, func(s *corev1.NodeSelector) bool {
				matches, _ := nodeaffinity.NewLazyErrorNodeSelector(s).Match(cluster.NewNode(node).Node())
				return !matches
			})
		})
		if needs.Reason != c.reason || c.reason == "" && strings.Join(nodes, " ") != c.want || c.reason != "" && !strings.Contains(needs.Message, c.want) {
			t.Errorf("%s: got %s %q on %v, want %s %q", name, needs.Reason, needs.Message, nodes, c.reason, c.want)
		}
	}
}

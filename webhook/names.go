package webhook

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

// annotationHostname marks a hostname as Muster's, so that a copy of the pod does not keep it.
const annotationHostname = gang.StatusPrefix + "hostname"

// chooseNames gives a member that is found through DNS the two fields that its record needs.
func (m *member) chooseNames() {
	pod := m.pod
	m.hostname, m.subdomain = pod.Spec.Hostname, pod.Spec.Subdomain
	earlier := pod.Annotations[annotationHostname]
	if m.hostname == earlier {
		m.hostname = ""
	}
	if name := pod.Annotations[gang.AnnotationGang]; name != "" && m.subdomain == gang.ServiceName(name) {
		m.subdomain = ""
	}
	if !m.spec.NeedsNames() {
		return
	}
	m.subdomain = cmp.Or(m.subdomain, gang.ServiceName(m.spec.Name))
	m.labels[gang.LabelSubdomain] = m.subdomain
	switch {
	case m.hostname != "":
		return
	case len(validation.IsDNS1123Label(pod.Name)) == 0:
		m.hostname = pod.Name
	case pod.Name != "":
		m.hostname = m.roleName(gang.Digest(pod.Name))
	default:
		// A pod made with generateName has no name yet.
		m.hostname = cmp.Or(earlier, m.roleName(fmt.Sprintf("%010x", rand.Uint64()>>24)))
	}
	m.annotations[annotationHostname] = m.hostname
}

func (m *member) roleName(suffix string) string {
	role := m.spec.Role
	return role[:min(len(role), validation.DNS1123LabelMaxLength-len(suffix)-1)] + "-" + suffix
}

// checkLists knows the least that an address can take: all of a DNS name but the hostname.
func (o Options) checkLists(m *member, size int) error {
	shortest := "0.0.0.0"
	if m.spec.Address == gang.DNS {
		shortest = strings.Join([]string{"a", m.subdomain, m.pod.Namespace, "svc", o.ClusterDomain}, ".")
	}
	return wire.CheckLists(m.spec, size, shortest)
}

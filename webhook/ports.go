package webhook

import (
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

func (m *member) choosePorts(from wire.PortRange) ([]int32, error) {
	if m.spec.HostPorts == 0 {
		return nil, nil
	}
	var own []int32
	for _, c := range slices.Concat(m.pod.Spec.InitContainers, m.pod.Spec.Containers) {
		for _, port := range c.Ports {
			if !wire.IsBlockPort(port) {
				own = append(own, port.HostPort, port.ContainerPort)
			}
		}
	}
	position, fixed := m.position()
	if earlier := wire.PeerOf(m.pod, m.spec).Ports; !fixed && from.Holds(earlier, m.spec.HostPorts, own) {
		return earlier, nil
	}
	return from.Block(gang.Key{Namespace: m.pod.Namespace, Name: m.spec.Name}, m.spec.HostPorts, position, own)
}

// position tells a member from its siblings, as far as one pod can. It is not
// fixed for a pod with neither an index nor a name, which takes one at random.
func (m *member) position() (position uint32, fixed bool) {
	first, _ := m.spec.Layout(gang.MaxSize).Span(m.spec.Role)
	name := m.pod.Name
	number, err := strconv.ParseUint(name[len(strings.TrimRight(name, "0123456789")):], 10, 31)
	switch {
	case m.index != gang.NoIndex:
		return uint32(first + m.index), true
	case err == nil:
		return uint32(first) + uint32(number), true
	case name != "":
		return crc32.ChecksumIEEE([]byte(name)), true
	}
	return rand.Uint32(), false
}

package webhook

import (
	"hash/crc32"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"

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
func (m *member) position() (position uint64, fixed bool) {
	first, _ := m.spec.Layout(gang.MaxSize).Span(m.spec.Role)
	switch name := m.pod.Name; {
	case m.index != gang.NoIndex:
		return uint64(first + m.index), true
	case name == "":
		return uint64(rand.Uint32()), false
	case len(m.spec.Roles) > 1 && numbers.MatchString(name):
		return uint64(first) + numberOf(name), true
	default:
		return uint64(crc32.ChecksumIEEE([]byte(numbers.ReplaceAllString(name, "")))) + numberOf(name), true
	}
}

var numbers = regexp.MustCompile(`[0-9]{1,9}`)

// numberOf gives different blocks to names that differ in one number, wherever that stands: worker-0-v2 and worker-1-v2.
func numberOf(name string) uint64 {
	// No count of blocks divides it.
	const prime = 65537
	var earlier, last uint64
	for _, digits := range numbers.FindAllString(name, -1) {
		earlier += last
		last, _ = strconv.ParseUint(digits, 10, 64) // Nine digits fit.
	}
	return earlier*prime + last
}

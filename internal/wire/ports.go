package wire

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// PortRange is where blocks of host ports come from, both ends included. It is a pflag.Value.
type PortRange struct{ First, Last int32 }

// DefaultPortRange lies below the NodePort and the ephemeral ranges.
func DefaultPortRange() PortRange { return PortRange{First: 20000, Last: 29999} }

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// Type names the flag's value in help.
func (PortRange) Type() string { return "range" }

// Set reads first-last.
func (r *PortRange) Set(text string) error {
	first, last, _ := strings.Cut(text, "-")
	parsed := PortRange{First: parsePort(first), Last: parsePort(last)}
	if parsed.First == 0 || parsed.Last < parsed.First {
		return fmt.Errorf("%s is not a range of ports such as %s", gang.Quote(text), DefaultPortRange())
	}
	*r = parsed
	return nil
}

// Block is the host ports of a gang's member at a position. The range is cut
// into blocks, the gang starts at a hash of its name, and each position takes
// the next block. So siblings differ whichever replica admits them, with no
// state. Blocks that hold one of the pod's own ports are passed over.
func (r PortRange) Block(key gang.Key, size int, position uint64, own []int32) ([]int32, error) {
	if size == 0 {
		return nil, nil
	}
	blocks := int(r.Last-r.First+1) / size
	var taken []int
	for _, port := range own {
		if block := int(port-r.First) / size; port >= r.First && block < blocks {
			taken = append(taken, block)
		}
	}
	slices.Sort(taken)
	taken = slices.Compact(taken)
	if blocks <= len(taken) {
		return nil, gang.KeyErrorf(gang.KeyHostPorts, "the range %s has no free block of %d ports: ask for fewer, or widen Muster's --host-port-range", r, size)
	}
	hash := fnv.New32a()
	hash.Write([]byte(key.String()))
	block := int((uint64(hash.Sum32()) + position) % uint64(blocks-len(taken)))
	for _, t := range taken {
		if t <= block {
			block++
		}
	}
	ports := make([]int32, size)
	for i := range ports {
		ports[i] = r.First + int32(block*size+i)
	}
	return ports, nil
}

// Holds reports whether Block could have given these ports.
func (r PortRange) Holds(ports []int32, size int, own []int32) bool {
	for i, port := range ports {
		if port != ports[0]+int32(i) || port < r.First || port > r.Last || slices.Contains(own, port) {
			return false
		}
	}
	return len(ports) == size
}

// FormatPorts is the form of MUSTER_PORTS and gang.AnnotationPorts.
func FormatPorts(ports []int32) string {
	texts := make([]string, len(ports))
	for i, port := range ports {
		texts[i] = strconv.Itoa(int(port))
	}
	return strings.Join(texts, ",")
}

const portNamePrefix = "muster-"

// ContainerPorts declares a block, which makes kube-scheduler keep it free on the node.
func ContainerPorts(ports []int32) []corev1.ContainerPort {
	declared := make([]corev1.ContainerPort, len(ports))
	for i, port := range ports {
		declared[i] = corev1.ContainerPort{Name: portNamePrefix + strconv.Itoa(i), HostPort: port, ContainerPort: port, Protocol: corev1.ProtocolTCP}
	}
	return declared
}

// IsBlockPort reports whether ContainerPorts declared a port.
func IsBlockPort(port corev1.ContainerPort) bool {
	number, ok := strings.CutPrefix(port.Name, portNamePrefix)
	return ok && port.HostPort != 0 && number != "" && strings.Trim(number, "0123456789") == ""
}

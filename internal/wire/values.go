package wire

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
)

// Keys of the record that do not depend on the framework.
const (
	keyRun            = gang.ValuePrefix + "run"
	keySize           = gang.ValuePrefix + "size"
	keyMasterAddr     = gang.ValuePrefix + "master-addr"
	keyMasterPort     = gang.ValuePrefix + "master-port"
	keyMasterEndpoint = gang.ValuePrefix + "master-endpoint"
)

// KeyDeadline is the one value that may change under members that run, as their limit can.
const KeyDeadline = gang.ValuePrefix + "deadline"

const (
	// variableLimit is Linux's MAX_ARG_STRLEN. One longer variable fails the container's exec.
	variableLimit = 128 << 10
	// variableReserve is kept for the variable's name and the text around a list.
	variableReserve = 128
	// recordLimit is the values' half of a ConfigMap. The assignments of the largest gang need the rest.
	recordLimit = 512 << 10
)

// Values are the shared values that can be known so far; none is empty.
// Incomplete values have to be written too: an MPI launcher gets no address
// until its hostfile exists. The error says which list is too long.
func (g *Gang) Values() (shared gang.Values, complete bool, err error) {
	v := &values{Gang: g, known: gang.Values{}}
	v.put(keyRun, g.Run)
	v.put(keySize, strconv.Itoa(g.Size))
	if !g.Deadline.IsZero() {
		v.put(KeyDeadline, g.Deadline.UTC().Format(time.RFC3339))
	}
	master := g.master()
	if master != nil {
		v.put(keyMasterPort, master.port())
	}
	if master != nil && master.Address != "" {
		v.put(keyMasterAddr, master.Address)
		v.put(keyMasterEndpoint, master.endpoint())
	} else {
		v.waiting = !g.Spec.OperatorWires
	}
	if f := frameworkOf(g.Spec); f.share != nil {
		f.share(v)
	}
	if v.err == nil && v.bytes > recordLimit {
		v.err = fmt.Errorf("the lists of %d members take %d bytes, over the limit of 512 KiB for a gang's shared values: %s", g.Size, v.bytes, shorten(g.Spec))
	}
	if v.err != nil {
		return nil, false, v.err
	}
	return v.known, !v.waiting, nil
}

// values collects what a gang's containers read from the record.
type values struct {
	*Gang
	known   gang.Values
	bytes   int
	waiting bool
	err     error
}

// put takes an empty text to mean that the value is not known yet.
func (v *values) put(key, text string) {
	if text == "" {
		v.waiting = true
		return
	}
	v.known[key] = text
	v.bytes += len(key) + len(text)
}

// putList is put for a text that grows with the gang and ends up in a variable.
func (v *values) putList(key, variable, text string) {
	if v.err == nil && len(text) > variableLimit-variableReserve {
		v.err = tooLong(v.Spec, variable, len(text))
	}
	v.put(key, text)
}

// each describes the members of a role in rank order. It is nil until all have an address.
func (v *values) each(role string, describe func(*Peer) string) []string {
	first, count := v.Spec.Layout(v.Size).Span(role)
	var items []string
	for rank := first; rank < first+count; rank++ {
		peer := v.peer(rank)
		if peer == nil || peer.Address == "" {
			return nil
		}
		items = append(items, describe(peer))
	}
	return items
}

// joined is each, comma-separated.
func (v *values) joined(role string, describe func(*Peer) string) string {
	return strings.Join(v.each(role, describe), ",")
}

// CheckLists refuses a gang whose longest list could not fit in a variable even
// if no address were longer than shortest, so that it need not queue to find out.
func CheckLists(spec *gang.Spec, size int, shortest string) error {
	f := frameworkOf(spec)
	if f.longestList == nil {
		return nil
	}
	variable, members := f.longestList(spec, spec.Layout(size))
	if bytes := members * len(shortest+":29500,"); bytes > variableLimit-variableReserve {
		return tooLong(spec, variable, bytes)
	}
	return nil
}

func tooLong(spec *gang.Spec, variable string, bytes int) error {
	return fmt.Errorf("the list of members in %s takes %d bytes or more, and Linux limits a variable to 128 KiB: %s", variable, bytes, shorten(spec))
}

func shorten(spec *gang.Spec) string {
	if spec.Address == gang.DNS {
		return "use fewer pods, shorter names, or " + gang.KeyAddress + ": pod-ip"
	}
	return "use fewer pods"
}

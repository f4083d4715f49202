package gang

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
)

// Disagreement is the first gang-wide key on which two members differ, with
// both values as short plain text. The key is empty when they agree. What
// describes one pod may differ, and so may a max-runtime that is the pod's own deadline.
func (s *Spec) Disagreement(other *Spec) (key, mine, theirs string) {
	const limit = 120
	if s == other {
		return "", "", ""
	}
	// A shortened list of hosts might not reach the first rank that differs.
	rank := 0
	for rank < min(len(s.Hosts), len(other.Hosts)) && s.Hosts[rank] == other.Hosts[rank] {
		rank++
	}
	if s.Segment.Ranks > 0 && other.Segment.Ranks > 0 && s.Segment != other.Segment {
		return KeySegment, s.Segment.String(), other.Segment.String()
	}
	others := other.gangWide(rank)
	for i, own := range s.gangWide(rank) {
		if own != others[i] {
			return own.key, PlainText(cmp.Or(own.value, unset), limit), PlainText(cmp.Or(others[i].value, unset), limit)
		}
	}
	return "", "", ""
}

const unset = "unset"

type setting struct{ key, value string }

// gangWide lists what all members must agree on, with the host of one rank.
func (s *Spec) gangWide(rank int) []setting {
	name, runtime, host, window := s.Name, s.MaxRuntime, unset, ptr.Deref(s.Window, Window{})
	if s.Auto {
		name = Auto
	}
	if s.RuntimeFromPod {
		runtime = 0
	}
	if rank < len(s.Hosts) {
		host = s.Hosts[rank]
	}
	return []setting{
		{Label, name}, {KeyRoles, Layout(s.Roles).String()}, {KeySize, text(s.Size)}, {KeyMinSize, text(s.MinSize)},
		{KeyFramework, text(s.Framework)}, {KeyMode, s.Mode}, {KeyAddress, text(s.Address)},
		{KeyHosts, fmt.Sprint(host, " for rank ", rank)}, {KeyTopology, s.Topology}, {KeyPreferTopology, strings.Join(s.PreferTopology, ",")},
		{KeyPreemptible, text(s.Preemptible)}, {KeySuccess, s.Success}, {KeyOnFailure, text(s.OnFailure)}, {KeyMaxRestarts, optional(s.MaxRestarts)},
		{KeyCleanup, text(s.Cleanup)}, {KeyTTL, optional(s.TTL)}, {KeyMaxRuntime, text(runtime)}, {KeyAssembleTimeout, text(s.AssembleTimeout)},
		{KeyOnTimeout, text(s.OnTimeout)}, {KeyCrashGrace, text(s.CrashGrace)}, {KeyStartTimeout, text(s.StartTimeout)},
		{KeyStart, window.Start}, {KeyStop, window.Stop}, {KeyProgress, optional(s.Progress)}, {KeyStallTimeout, text(s.StallTimeout)},
	}
}

// text is empty for a zero value, and optional for one that is absent.
func text[T comparable](value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprint(value)
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// String is the form of the roles key.
func (l Layout) String() string {
	items := make([]string, len(l))
	for i, role := range l {
		items[i] = role.Name + "=" + strconv.Itoa(role.Count)
	}
	return strings.Join(items, ",")
}

// String is the form of the progress key.
func (p Probe) String() string { return strconv.Itoa(p.Port) + p.Path }

// String is the form of the segment key.
func (s Segment) String() string { return strconv.Itoa(s.Ranks) + ":" + s.Label }

package gang

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const unset = "unset"

// Disagreement is the first gang-wide key on which two members differ, with
// both values as short plain text. The key is empty when they agree. What
// describes one pod may differ, and so may a max-runtime that is the pod's own deadline.
func (s *Spec) Disagreement(other *Spec) (key, mine, theirs string) {
	if s == other {
		return "", "", ""
	}
	c := &comparison{}
	compare(c, Label, s.labelValue(), other.labelValue())
	if !slices.Equal(s.Roles, other.Roles) {
		compare(c, KeyRoles, Layout(s.Roles).String(), Layout(other.Roles).String())
	}
	compare(c, KeySize, s.Size, other.Size)
	compare(c, KeyMinSize, s.MinSize, other.MinSize)
	compare(c, KeyFramework, s.Framework, other.Framework)
	compare(c, KeyMode, s.Mode, other.Mode)
	compare(c, KeyAddress, s.Address, other.Address)
	compareHosts(c, s.Hosts, other.Hosts)
	compare(c, KeyTopology, s.Topology, other.Topology)
	compare(c, KeyPreferTopology, strings.Join(s.PreferTopology, ","), strings.Join(other.PreferTopology, ","))
	compare(c, KeySuccess, s.Success, other.Success)
	compare(c, KeyOnFailure, s.OnFailure, other.OnFailure)
	compareOptional(c, KeyMaxRestarts, s.MaxRestarts, other.MaxRestarts)
	compare(c, KeyCleanup, s.Cleanup, other.Cleanup)
	compareOptional(c, KeyTTL, s.TTL, other.TTL)
	compare(c, KeyMaxRuntime, s.declaredRuntime(), other.declaredRuntime())
	compare(c, KeyAssembleTimeout, s.AssembleTimeout, other.AssembleTimeout)
	compare(c, KeyStart, s.window().Start, other.window().Start)
	compare(c, KeyStop, s.window().Stop, other.window().Stop)
	compareOptional(c, KeyProgress, s.Progress, other.Progress)
	compare(c, KeyStallTimeout, s.StallTimeout, other.StallTimeout)
	return c.key, c.mine, c.theirs
}

// comparison keeps the first difference. Values are formatted only then, as members mostly agree.
type comparison struct{ key, mine, theirs string }

func (c *comparison) note(key, mine, theirs string) {
	const limit = 120
	if c.key == "" {
		c.key, c.mine, c.theirs = key, PlainText(mine, limit), PlainText(theirs, limit)
	}
}

func compare[T comparable](c *comparison, key string, a, b T) {
	if a == b {
		return
	}
	show := func(value T) string {
		var zero T
		if value == zero {
			return unset
		}
		return fmt.Sprint(value)
	}
	c.note(key, show(a), show(b))
}

func compareOptional[T comparable](c *comparison, key string, a, b *T) {
	if a == b || a != nil && b != nil && *a == *b {
		return
	}
	show := func(value *T) string {
		if value == nil {
			return unset
		}
		return fmt.Sprint(*value)
	}
	c.note(key, show(a), show(b))
}

// compareHosts names the first rank that differs, which a shortened list might not reach.
func compareHosts(c *comparison, a, b []string) {
	show := func(hosts []string, rank int) string {
		if rank >= len(hosts) {
			return fmt.Sprintf("%s for rank %d", unset, rank)
		}
		return fmt.Sprintf("%s for rank %d", hosts[rank], rank)
	}
	for rank := range max(len(a), len(b)) {
		if rank >= len(a) || rank >= len(b) || a[rank] != b[rank] {
			c.note(KeyHosts, show(a, rank), show(b, rank))
			return
		}
	}
}

func (s *Spec) labelValue() string {
	if s.Auto {
		return Auto
	}
	return s.Name
}

func (s *Spec) declaredRuntime() time.Duration {
	if s.RuntimeFromPod {
		return 0
	}
	return s.MaxRuntime
}

func (s *Spec) window() Window {
	if s.Window == nil {
		return Window{}
	}
	return *s.Window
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

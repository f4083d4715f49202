package member

import "slices"

// IsTypical reports whether a waiting pod can stand for every member of its gang in a plan:
// the gang has one size and one role, and no rank needs a node of its own kind.
func (m *Member) IsTypical() bool {
	s := m.Spec
	if s == nil || s.Operated || s.Elastic() || len(s.Roles) > 0 || s.Window != nil {
		return false
	}
	placesRanks := s.Topology != "" || s.Segment.Ranks > 0 || len(s.Hosts)+len(s.PreferTopology) > 0
	return !placesRanks && s.HostPorts+len(m.Demand.Ports) == 0 && !m.Shape.ConcernsPods() && m.OtherGate == ""
}

// IsLike reports whether a waiting pod could take a place that was planned for a typical one.
func (m *Member) IsLike(typical *Member) bool {
	return m.Spec == typical.Spec && m.IsTypical() && m.Owner.UID == typical.Owner.UID && m.Priority == typical.Priority &&
		m.Shape.Equal(typical.Shape) && m.Demand.Resources.Equal(typical.Demand.Resources) && slices.Equal(m.Claims, typical.Claims)
}

package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// ranking gives waiting pods their ranks.
type ranking struct {
	// assignments is in rank order, and leaves out the pods that are objected to.
	assignments []place.Assignment
	// objection is the first thing wrong with a pod, or nil.
	objection *objection
}

type objection struct {
	reason  gang.Reason
	message string
}

func objectionf(reason gang.Reason, format string, args ...any) *objection {
	return &objection{reason, fmt.Sprintf(format, args...)}
}

func (o *ranking) object(problem *objection) { o.objection = cmp.Or(o.objection, problem) }

// sizeFor is the size that a member declares or takes from its owner; ok is false if it has neither.
func (v *view) sizeFor(m *member.Member) (size int, ok bool) {
	if m.Spec.Size > 0 {
		return m.Spec.Size, true
	}
	if owner := v.Owners[m.Owner.UID]; owner != nil {
		return owner.Size, true
	}
	return 0, false
}

// rankWaiting ranks the waiting pods around those that hold a rank. The reference is
// the member that the others have to agree with. A Job replaces a pod that has succeeded,
// as it does not count it yet. That replacement is passed over until its rank runs again.
func (v *view) rankWaiting(reference *member.Member, holders map[int]*member.Member) ranking {
	var out ranking
	layout := reference.Spec.Layout(v.rec.Size)
	taken := make(map[int]*member.Member, v.rec.Size)
	maps.Copy(taken, holders)
	assign := func(m *member.Member, rank int) {
		taken[rank] = m
		out.assignments = append(out.assignments, place.Assignment{Rank: rank, Node: v.rec.State.Assigned.Node(rank), Demand: m.Demand, Pod: m.UID})
	}

	var unranked []*member.Member
	agreed := map[*gang.Spec]bool{}
	for _, m := range v.waiting {
		if v.mixesRevisions(m, reference) {
			continue
		}
		if problem := v.disagreement(m, reference, agreed[m.Spec]); problem != nil {
			out.object(problem)
			continue
		}
		agreed[m.Spec] = true
		first, count := layout.Span(m.Spec.Role)
		switch index := v.indexOf(m); {
		case m.Index == gang.NoIndex:
			unranked = append(unranked, m)
		case index < 0 || index >= count:
			out.object(objectionf(gang.ReasonRankOutOfRange, "pod %s has rank %d, but there are only %d %s", m.Name, index, count, of(m.Spec)))
		case v.isDone(first + index):
		case taken[first+index] != nil:
			out.object(objectionf(gang.ReasonDuplicateRank, "pods %s and %s both have rank %d", taken[first+index].Name, m.Name, first+index))
		default:
			assign(m, first+index)
		}
	}
	next := map[string]int{}
	for _, m := range unranked {
		first, count := layout.Span(m.Spec.Role)
		index := next[m.Spec.Role]
		for index < count && (taken[first+index] != nil || v.isDone(first+index)) {
			index++
		}
		switch next[m.Spec.Role] = index; {
		case index < count:
			assign(m, first+index)
		case v.rec.Size == 0:
			out.object(objectionf(gang.ReasonExtraMembers, "pod %s is left over: %s asks for no pods", m.Name, ownerTitle(m)))
		case len(v.rec.State.Done) == 0:
			out.object(objectionf(gang.ReasonExtraMembers, "pod %s is one more than the %d %s declared", m.Name, count, of(m.Spec)))
		}
	}
	slices.SortFunc(out.assignments, place.ByRank)
	return out
}

// disagreement is what keeps a pod out of the reference's gang, or nil. The pods of one template need their keys compared only once.
func (v *view) disagreement(m, reference *member.Member, keysAgree bool) *objection {
	if m.Spec == nil {
		return objectionf(gang.ReasonBadSetting, "pod %s: %s", m.Name, m.Problem)
	}
	if (m.Spec.Auto || reference.Spec.Auto) && m.Owner.UID != reference.Owner.UID {
		return objectionf(gang.ReasonSecondOwner, "%s and %s both claim the gang %s: rename one of them", ownerTitle(reference), ownerTitle(m), v.Key.Name)
	}
	if !keysAgree {
		if key, theirs, mine := reference.Spec.Disagreement(m.Spec); key != "" {
			return objectionf(gang.ReasonMembersDisagree, "pods %s and %s disagree on %s: %q and %q", reference.Name, m.Name, key, theirs, mine)
		}
	}
	if size, ok := v.sizeFor(m); ok && size != v.rec.Size && !m.Spec.Operated {
		return objectionf(gang.ReasonMembersDisagree, "pods %s and %s disagree on %s: %d and %d", reference.Name, m.Name, gang.KeySize, v.rec.Size, size)
	}
	return nil
}

func (v *view) indexOf(m *member.Member) int {
	if owner := v.Owners[m.Owner.UID]; owner != nil && m.IndexIsOrdinal {
		return m.Index - owner.FirstOrdinal
	}
	return m.Index
}

func ownerTitle(m *member.Member) string {
	if m.Bare() {
		return "pod " + m.Name
	}
	return m.Owner.Title()
}

func of(spec *gang.Spec) string {
	if len(spec.Roles) == 0 {
		return "members"
	}
	return "members of role " + spec.Role
}

// missing names the ranks that have no pod, by role if the gang has roles: "ranks 2, 5-7".
func missing(spec *gang.Spec, size int, assignments []place.Assignment, done gang.Ranks) string {
	present := make([]bool, size)
	for _, a := range assignments {
		present[a.Rank] = true
	}
	var parts []string
	layout := spec.Layout(size)
	for _, role := range layout {
		first, count := layout.Span(role.Name)
		var absent []int
		for index := range count {
			if !present[first+index] && !done.Has(first+index) {
				absent = append(absent, index)
			}
		}
		switch {
		case len(absent) == 0:
		case len(spec.Roles) > 0:
			parts = append(parts, role.Name+" "+ranges(absent))
		default:
			parts = append(parts, rankList(absent))
		}
	}
	return strings.Join(parts, " and ")
}

func rankList(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	return "ranks " + ranges(ranks)
}

func ranges(numbers []int) string { return gang.Ranges(numbers, ", ", 12) }

package webhook

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
)

// ValidateWorkload refuses a workload that could never make a whole gang, and
// warns of what is likely a mistake. For a create, old is nil.
//
// An update answers only for what it brings in. So a workload from before
// Muster can still be mended or suspended, its finalizers can be removed, and
// scaling down is never refused.
func (o Options) ValidateWorkload(w, old *workload.Workload) Verdict {
	if w.Meta.DeletionTimestamp != nil || w.IsOperators() {
		return Verdict{}
	}
	now, before := o.inspect(w), &inspection{}
	if old != nil {
		before = o.inspect(old)
	}
	var verdict Verdict
	var problems gang.Problems
	for _, f := range now.Findings {
		switch {
		case slices.Contains(before.Findings, f):
		case f.Severity == workload.Warning, old != nil && w.Pods < old.Pods && (f.Severity == workload.WrongCount || w.Pods == 0):
			verdict.Warnings = append(verdict.Warnings, f.Text)
		default:
			problems = append(problems, errors.New(f.Text))
		}
	}
	if now.member != nil && (old == nil || !equality.Semantic.DeepEqual(w.Template, old.Template)) {
		verdict.Warnings = append(verdict.Warnings, o.advisePodSecurity(now.member)...)
	}
	verdict.Refusal = problems.Err()
	return verdict
}

// inspection is what is found in one version of a workload.
type inspection struct {
	*workload.Workload
	// member is the first pod, or nil if that would be refused or is no member.
	member *member
	workload.Findings
}

func (o Options) inspect(w *workload.Workload) *inspection {
	if w.Parts != nil {
		return o.inspectParts(w)
	}
	in := &inspection{Workload: w}
	in.misplacedKeys()
	if !w.OptedIn() {
		return in
	}
	var spec *gang.Spec
	m, err := o.admit(w.Pod(0), w.Membership)
	if err != nil {
		for _, problem := range gang.ProblemsOf(err) {
			in.Note(workload.Wrong, "%s", problem)
		}
	} else {
		in.member, spec = m, m.spec
		in.count()
		size := cmp.Or(m.spec.Size, w.Size, w.Pods)
		if err := o.checkLists(m, size); err != nil {
			in.Note(workload.WrongCount, "%s", err)
		}
		problems, doubts := wire.Contradictions(m.admitted, m.spec, wire.Count{Gang: size, Template: min(w.Pods, size)})
		for _, problem := range append(problems, o.meshProblems(m, size)...) {
			in.Note(workload.WrongCount, "%s", problem)
		}
		for _, text := range doubts {
			in.Note(workload.Warning, "%s", text)
		}
		for _, text := range o.advise(m) {
			in.Note(workload.Warning, "%s", text)
		}
	}
	w.Check(&in.Findings, spec)
	return in
}

// inspectParts checks each pod template of an operator's object, and that those of one gang agree.
func (o Options) inspectParts(w *workload.Workload) *inspection {
	in, first := &inspection{Workload: w}, map[string]*inspection{}
	anyOptedIn := slices.ContainsFunc(w.Parts, (*workload.Workload).OptedIn)
	for _, part := range w.Parts {
		if anyOptedIn && !part.OptedIn() && len(userKeys(&part.Template.ObjectMeta)) == 0 {
			continue
		}
		one := o.inspect(part)
		if m := one.member; m != nil {
			in.member, first[m.spec.Name] = cmp.Or(in.member, m), cmp.Or(first[m.spec.Name], one)
			if key, mine, theirs := m.spec.Disagreement(first[m.spec.Name].member.spec); key != "" {
				one.Note(workload.Wrong, "%s is %s here, but %s in %s: the templates of one gang must agree", key, mine, theirs, first[m.spec.Name].TemplatePath())
			}
		}
		for _, f := range one.Findings {
			if f.Text = part.TemplatePath() + ": " + f.Text; !slices.Contains(in.Findings, f) {
				in.Findings = append(in.Findings, f)
			}
		}
	}
	w.Check(&in.Findings, nil)
	return in
}

// misplacedKeys finds keys that no pod will carry.
func (in *inspection) misplacedKeys() {
	template := &in.Template.ObjectMeta
	outer := []*metav1.ObjectMeta{in.Meta}
	if in.Nested != nil {
		outer = append(outer, in.Nested)
	}
	misplaced := map[string]bool{}
	for _, meta := range outer {
		for _, key := range userKeys(meta) {
			// Of a CronJob, only its Jobs' annotations override.
			overrides := gang.IsOverride(key) && metav1.HasAnnotation(*meta, key) && meta == outer[len(outer)-1] && in.OptedIn()
			if !gang.Declared(template, key) && !overrides {
				misplaced[key] = true
			}
		}
	}
	if _, problems := gang.OverridesOf(outer[len(outer)-1].Annotations); in.OptedIn() {
		for _, problem := range problems {
			in.Note(workload.Wrong, "%s", problem)
		}
	}
	switch {
	case misplaced[gang.Label]:
		in.Note(workload.Warning, "%s is on the %s and not on its pod template, so its pods are no gang: move it to %s.metadata.labels", gang.Label, in.Kind, in.TemplatePath())
	case !in.OptedIn() && len(misplaced)+len(userKeys(template)) > 0:
		in.Note(workload.Warning, "the %s keys have no effect without the label %s in %s.metadata.labels", gang.Prefix, gang.Label, in.TemplatePath())
	case len(misplaced) > 0:
		keys := gang.PlainText(strings.Join(slices.Sorted(maps.Keys(misplaced)), ", "), 120)
		in.Note(workload.Warning, "%s on the %s itself has no effect: move it to %s.metadata.annotations", keys, in.Kind, in.TemplatePath())
	}
}

func userKeys(meta *metav1.ObjectMeta) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(meta.Labels)), maps.Keys(meta.Annotations))
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, gang.Prefix) })
}

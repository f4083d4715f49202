package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// ValidateWorkload refuses a workload that could never make a whole gang, and
// warns of what is likely a mistake. For a create, old is nil.
//
// An update answers only for what it brings in. So a workload from before
// Muster can still be mended or suspended, its finalizers can be removed, and
// scaling down is never refused.
func (o Options) ValidateWorkload(ctx context.Context, w, old *workload.Workload) Verdict {
	if w.Meta.DeletionTimestamp != nil {
		return Verdict{}
	}
	now, before := o.inspect(w), &inspection{}
	if old != nil {
		before = o.inspect(old)
	}
	var verdict Verdict
	var problems gang.Problems
	for _, f := range now.findings {
		switch {
		case slices.Contains(before.findings, f):
		case f.level == warning, old != nil && w.Pods < old.Pods && (f.level == wrongCount || w.Pods == 0):
			verdict.Warnings = append(verdict.Warnings, f.text)
		default:
			problems = append(problems, errors.New(f.text))
		}
	}
	if now.member != nil && (old == nil || !equality.Semantic.DeepEqual(w.Template, old.Template)) {
		verdict.Warnings = append(verdict.Warnings, o.advisePodSecurity(ctx, now.member)...)
	}
	verdict.Refusal = problems.Err()
	return verdict
}

type level int

const (
	warning level = iota
	// wrongCount is a fault that depends on the number of pods, so scaling alone can bring it in.
	wrongCount
	wrong
)

type finding struct {
	level level
	text  string
}

// inspection is what is found in one version of a workload.
type inspection struct {
	*workload.Workload
	// member is the first pod, or nil if that would be refused or is no member.
	member   *member
	findings []finding
}

func (in *inspection) note(l level, format string, args ...any) {
	in.findings = append(in.findings, finding{l, fmt.Sprintf(format, args...)})
}

func (o Options) inspect(w *workload.Workload) *inspection {
	in := &inspection{Workload: w}
	in.misplacedKeys()
	if !w.OptedIn() {
		return in
	}
	m, err := o.admit(w.Pod(0))
	if err != nil {
		for _, problem := range asProblems(err) {
			in.note(wrong, "%s", problem)
		}
	} else {
		in.member = m
		in.count()
		if err := o.checkLists(m, cmp.Or(m.spec.Size, w.Pods)); err != nil {
			in.note(wrongCount, "%s", err)
		}
		warnings := o.advise(m)
		if w.CronJob != nil {
			// Only the CronJob controller would hear these, when it creates a Job.
			warnings = append(warnings, o.MutateJob(&batchv1.Job{ObjectMeta: *w.Meta, Spec: *w.Job}).Warnings...)
		}
		for _, text := range warnings {
			in.note(warning, "%s", text)
		}
	}
	in.controller()
	return in
}

// misplacedKeys finds keys that no pod will carry.
func (in *inspection) misplacedKeys() {
	template := &in.Template.ObjectMeta
	outer := []*metav1.ObjectMeta{in.Meta}
	if in.CronJob != nil {
		outer = append(outer, &in.CronJob.JobTemplate.ObjectMeta)
	}
	stray := map[string]bool{}
	for _, meta := range outer {
		for _, key := range userKeys(meta) {
			if !gang.Declared(template, key) {
				stray[key] = true
			}
		}
	}
	switch {
	case stray[gang.Label]:
		in.note(warning, "%s is on the %s and not on its pod template, so its pods are no gang: move it to %s.metadata.labels", gang.Label, in.Kind, in.TemplatePath())
	case !in.OptedIn() && len(stray)+len(userKeys(template)) > 0:
		in.note(warning, "the %s keys have no effect without the label %s in %s.metadata.labels", gang.Prefix, gang.Label, in.TemplatePath())
	case len(stray) > 0:
		keys := gang.PlainText(strings.Join(slices.Sorted(maps.Keys(stray)), ", "), 120)
		in.note(warning, "%s on the %s itself has no effect: move it to %s.metadata.annotations", keys, in.Kind, in.TemplatePath())
	}
}

func userKeys(meta *metav1.ObjectMeta) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(meta.Labels)), maps.Keys(meta.Annotations))
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, gang.Prefix) })
}

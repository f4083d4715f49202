package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// terms are the overrides of one version of a workload, and the templates that they override. They are zero for one that has not opted in.
type terms struct {
	gang.Overrides
	problems  gang.Problems
	templates []*corev1.PodTemplateSpec
}

func termsOf(w *workload.Workload) (t terms) {
	if w == nil || len(w.Members()) == 0 {
		return t
	}
	t.Overrides, t.problems = gang.OverridesOf(cmp.Or(w.Nested, w.Meta).Annotations)
	t.templates = w.Members()
	return t
}

// limit is the longest that its gangs may run.
func (t terms) limit() (most time.Duration) {
	if t.MaxRuntime > 0 {
		return t.MaxRuntime
	}
	for _, template := range t.templates {
		own, _ := gang.OverridesOf(map[string]string{gang.KeyMaxRuntime: gang.DeclaredValue(&template.ObjectMeta, gang.KeyMaxRuntime)})
		if seconds := template.Spec.ActiveDeadlineSeconds; own.MaxRuntime == 0 && seconds != nil {
			own.MaxRuntime = time.Duration(min(*seconds, math.MaxInt32)) * time.Second
		}
		most = max(most, cmp.Or(own.MaxRuntime, math.MaxInt64))
	}
	return most
}

func (t terms) classes() (names []string) {
	for _, template := range t.templates {
		names = append(names, template.Spec.PriorityClassName)
	}
	return names
}

// priority is the lowest of some classes. One that does not exist counts as the lowest of all.
func (c *Cluster) priority(classes ...string) int32 {
	lowest := int32(math.MaxInt32)
	for _, name := range classes {
		value, exists := c.Priority(name)
		if !exists {
			return math.MinInt32
		}
		lowest = min(lowest, value)
	}
	return lowest
}

func (c *Cluster) priorityOf(t terms) int32 {
	if t.PriorityClass != "" {
		return c.priority(t.PriorityClass)
	}
	return c.priority(t.classes()...)
}

// raise says how a change would take room from others, or is empty.
func (c *Cluster) raise(before, now terms, running bool) string {
	sameClasses := slices.Equal(before.classes(), now.classes())
	switch {
	case now.PriorityClass != "" && before.templates == nil:
		return "creating a workload with " + gang.KeyPriorityClass
	case now.PriorityClass != before.PriorityClass && c.priorityOf(now) > c.priorityOf(before):
		return "raising a gang's priority"
	case now.PriorityClass != "" && !sameClasses && c.priorityOf(now) > c.priority(now.classes()...):
		// Or a class that no pod ever had to pass a quota with could be "lowered" from.
		return "keeping a " + gang.KeyPriorityClass + " above the template's new class"
	case running && now.MaxRuntime != before.MaxRuntime && now.limit() > before.limit():
		return "raising the limit of a gang that runs"
	}
	return ""
}

func (o Options) reviewOverrides(ctx context.Context, request *admissionv1.AdmissionRequest) (Verdict, error) {
	w, old, err := readVersions(request)
	if w == nil || o.Cluster == nil {
		return Verdict{}, err
	}
	c, before, now := o.Cluster, termsOf(old), termsOf(w)
	if now.templates == nil {
		return Verdict{}, nil
	}
	if len(now.problems) > 0 && !slices.EqualFunc(now.problems, before.problems, func(a, b error) bool { return a.Error() == b.Error() }) {
		return Verdict{Refusal: now.problems}, nil
	}
	if _, exists := c.Priority(now.PriorityClass); !exists && now.PriorityClass != before.PriorityClass {
		return Verdict{Refusal: fmt.Errorf("%s: there is no PriorityClass %s", gang.KeyPriorityClass, gang.Quote(now.PriorityClass))}, nil
	}
	raise := c.raise(before, now, old != nil && c.HoldsRoom(request.Namespace, old.Meta.UID))
	if raise == "" {
		return Verdict{}, nil
	}
	user := request.UserInfo
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: request.Namespace, Verb: "raise", Group: "muster.dev", Resource: "gangs"},
	}
	for key, value := range user.Extra {
		spec.Extra[key] = authorizationv1.ExtraValue(value)
	}
	if allowed, err := c.Review(ctx, spec); allowed || err != nil {
		return Verdict{}, err
	}
	return Verdict{Refusal: errors.New(raise + " takes room from others, so it needs the ClusterRole muster-raise: ask whoever runs the cluster")}, nil
}

// Package offline gives the webhook's verdict on manifests, without a cluster.
// It calls the very code that the server runs.
package offline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/internal/workload"
	"github.com/muster/muster/webhook"
)

// Verdict is what admission does with an object.
type Verdict string

// The verdicts.
const (
	Admitted Verdict = "admitted"
	Refused  Verdict = "refused"
	// Invalid objects are admitted, but their gang could not start.
	Invalid Verdict = "invalid"
	// Ignored objects make no pods that Muster could check here.
	Ignored Verdict = "ignored"
)

// Result is the outcome for one object.
type Result struct {
	File      string   `json:"file"`
	Line      int      `json:"line"`
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Verdict   Verdict  `json:"verdict"`
	Problems  []string `json:"problems,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	// Pod is the object's first pod as it would be injected.
	Pod json.RawMessage `json:"pod,omitempty"`

	// pods is how many the object makes, and templated reports that Pod stands only for those of its first template.
	pods      int
	templated bool
}

// Check judges each document, and then the gangs that several of them make up.
// An object that names no namespace is taken to be in the given one.
func Check(o webhook.Options, namespace string, documents []Document) []Result {
	results := make([]Result, len(documents))
	labels := map[string]map[string]string{}
	for i, d := range documents {
		// A fault in the metadata is reported below, for the kinds that matter.
		var head metav1.PartialObjectMetadata
		_ = kjson.UnmarshalCaseSensitivePreserveInts(d.JSON, &head)
		results[i] = Result{
			File: d.File, Line: d.Line, Kind: d.Kind, Verdict: Ignored,
			Namespace: cmp.Or(head.Namespace, namespace), Name: cmp.Or(head.Name, head.GenerateName),
		}
		if d.Kind == "Namespace" {
			labels[head.Name] = head.Labels
		}
	}
	o.NamespaceLabels = func(name string) map[string]string { return labels[name] }
	for i, d := range documents {
		if err := results[i].judge(o, d); err != nil {
			results[i].refuse(err)
		}
	}
	checkGangs(o.Defaults, results)
	return results
}

func (r *Result) judge(o webhook.Options, d Document) error {
	if d.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Pod") {
		r.pods = 1
		if err := r.decode(d, &corev1.Pod{}); err != nil {
			return err
		}
		return r.inject(o, d.JSON)
	}
	if d.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("ConfigMap") && r.Name == teams.ConfigMap {
		cm := &corev1.ConfigMap{}
		if err := r.decode(d, cm); err != nil {
			return err
		}
		r.Verdict = Admitted
		return o.ValidateTeams(cm).Refusal
	}
	object := workload.New(d.GroupVersionKind())
	if object == nil {
		return r.otherKind(d)
	}
	if err := r.decode(d, object); err != nil {
		return err
	}
	w := workload.Of(object)
	w.Meta.Namespace, r.pods = r.Namespace, w.Pods
	verdict := o.ValidateWorkload(w, nil)
	r.Warnings = append(r.Warnings, verdict.Warnings...)
	if verdict.Refusal != nil {
		return verdict.Refusal
	}
	if w.Parts != nil {
		first := slices.IndexFunc(w.Parts, (*workload.Workload).OptedIn)
		if first < 0 {
			return nil
		}
		w, r.templated = w.Parts[first], true
	}
	o.Membership = func(*corev1.Pod) (*gang.Membership, error) { return w.Membership, nil }
	pod, err := json.Marshal(struct {
		*corev1.Pod
		Status *struct{} `json:"status,omitempty"`
	}{Pod: w.Pod(0)})
	if err != nil {
		return err
	}
	return r.inject(o, pod)
}

// otherKind keeps a misspelt kind or apiVersion from passing as an object that is none of Muster's concern.
func (r *Result) otherKind(d Document) error {
	kind := d.GroupVersionKind()
	switch builtIn := !strings.Contains(kind.Group, "."); {
	case !bytes.Contains(d.JSON, []byte(`"`+gang.Label+`"`)):
	case builtIn && (!scheme.Scheme.Recognizes(kind) || strings.Contains(kind.Version, "beta")):
		return fmt.Errorf("there is no kind %s in apiVersion %s: write v1 Pod, batch/v1 Job or CronJob, or apps/v1 StatefulSet or Deployment",
			gang.Quote(d.Kind), gang.Quote(d.APIVersion))
	default:
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s %s cannot be checked here: any pods of it are checked when they are created", d.APIVersion, d.Kind))
	}
	return nil
}

// decode only warns of an unknown field, as the cluster may be newer than this build.
func (r *Result) decode(d Document, into runtime.Object) error {
	slips, err := kjson.UnmarshalStrict(d.JSON, into)
	for _, slip := range slips {
		r.Warnings = append(r.Warnings, slip.Error())
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: expected %s, found %s", wrong.Field, wrong.Type, wrong.Value)
	}
	return err
}

func (r *Result) inject(o webhook.Options, pod []byte) error {
	verdict, err := o.MutatePod(r.Namespace, pod)
	if err := cmp.Or(err, verdict.Refusal); err != nil {
		return err
	}
	r.Warnings = append(r.Warnings, verdict.Warnings...)
	var head metav1.PartialObjectMetadata
	if err := kjson.UnmarshalCaseSensitivePreserveInts(pod, &head); err != nil {
		return err
	}
	if !metav1.HasLabel(head.ObjectMeta, gang.Label) {
		if r.Kind == "Pod" && metav1.HasAnnotation(head.ObjectMeta, gang.Label) {
			r.Warnings = append(r.Warnings, gang.Label+" has no effect as an annotation: make it a label")
		}
		return nil
	}
	r.Verdict = Admitted
	r.Pod, err = apply(verdict, pod)
	return err
}

func apply(verdict webhook.Verdict, object []byte) ([]byte, error) {
	var patch jsonpatch.Patch
	text, err := json.Marshal(verdict.Patch)
	if err := cmp.Or(err, json.Unmarshal(text, &patch)); err != nil {
		return nil, err
	}
	return patch.Apply(object)
}

func (r *Result) refuse(err error) {
	r.Verdict, r.Pod = Refused, nil
	for _, problem := range gang.ProblemsOf(err) {
		r.Problems = append(r.Problems, problem.Error())
	}
}

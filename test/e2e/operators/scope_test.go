//go:build e2e

package operators

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/operator"
)

type scope struct{ *clustertest.Scope }

type object = *unstructured.Unstructured

// example is the last object of a file in examples/operators, under a name and for the scope's nodes. It creates those before it.
func (s *scope) example(file, name string) object {
	s.T.Helper()
	objects, err := operator.Read("../../../examples/operators/" + file + ".yaml")
	s.Must(err)
	for i, o := range objects {
		o.SetNamespace(s.Namespace)
		s.editTemplates(o, func(t *corev1.PodTemplateSpec) {
			t.Spec.NodeSelector = map[string]string{clustertest.PoolLabel: s.Namespace}
			t.Spec.Containers[0].Command, t.Spec.Containers[0].VolumeMounts, t.Spec.Volumes = nil, nil, nil
			if strings.HasPrefix(file, "ray") {
				// Otherwise the kubelet handles a crash, and not the operator.
				t.Spec.RestartPolicy = corev1.RestartPolicyNever
			} else {
				t.Spec.Containers[0].Command = []string{"run-until-told"}
			}
		})
		if i < len(objects)-1 {
			s.Must(client.IgnoreAlreadyExists(s.Objects.Create(s.T.Context(), o)))
		}
	}
	last := objects[len(objects)-1]
	if last.SetName(name); file == "rayjob" {
		s.set(last, "spec.submitterPodTemplate.spec", fmt.Sprintf("{restartPolicy: Never, nodeSelector: {%s: %s}, containers: [{name: submit, image: ray}]}", clustertest.PoolLabel, s.Namespace))
	}
	return last
}

func (s *scope) editTemplates(o object, edit func(*corev1.PodTemplateSpec)) {
	s.T.Helper()
	s.Must(operator.EditTemplates(o.Object, edit))
}

// set gives a field of an object a value in YAML.
func (s *scope) set(o object, path, value string) object {
	s.T.Helper()
	var holder unstructured.Unstructured
	s.Must(yaml.Unmarshal([]byte("{kind: Holder, value: "+value+"}"), &holder))
	s.Must(unstructured.SetNestedField(o.Object, holder.Object["value"], strings.Split(path, ".")...))
	return o
}

// submit creates an object until the test ends. It tries again, as the API server learns of an operator's webhooks, and those of a runtime, in the background.
func (s *scope) submit(o object) object {
	s.T.Helper()
	s.Eventually(func() error { return s.Objects.Create(s.T.Context(), o) })
	s.T.Cleanup(func() {
		if s.T.Failed() && s.Objects.Get(context.Background(), client.ObjectKeyFromObject(o), o) == nil {
			s.T.Log(o.GetName(), o.Object["status"], "\n", s.Dump())
		}
		s.Must(client.IgnoreNotFound(s.Objects.Delete(context.Background(), o, client.PropagationPolicy(metav1.DeletePropagationBackground))))
	})
	return o
}

func (s *scope) jsonPatch(o object, operations string) {
	s.T.Helper()
	body, err := yaml.YAMLToJSON([]byte(operations))
	s.Must(err)
	s.Must(s.Objects.Patch(s.T.Context(), o, client.RawPatch(types.JSONPatchType, body)))
}

// status is a field of an object's status, as text.
func (s *scope) status(o object, field string) string {
	s.T.Helper()
	s.Refresh(o)
	value, found, _ := unstructured.NestedFieldNoCopy(o.Object, "status", field)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

func (s *scope) waitCondition(o object, kind string) {
	s.T.Helper()
	s.Eventually(func() error {
		if s.Refresh(o); !operator.HasCondition(o, kind) {
			return fmt.Errorf("%s is not %s", o.GetName(), kind)
		}
		return nil
	})
}

// waitWhole waits until n members run, of which none is among the old ones, and gives them by rank.
func (s *scope) waitWhole(name string, n int, old ...*corev1.Pod) []*corev1.Pod {
	s.T.Helper()
	pods := s.WaitMembers(name, n, func(p *corev1.Pod) bool {
		return clustertest.Running(p) && !slices.ContainsFunc(old, func(o *corev1.Pod) bool { return o.UID == p.UID })
	})
	s.WaitRecord(name, func(r *gang.Record) error {
		if r.Phase != gang.Running || len(r.State.Vacancies) > 0 {
			return fmt.Errorf("it has %d vacancies", len(r.State.Vacancies))
		}
		return nil
	})
	return pods
}

// bystander waits for the room of two nodes at the same priority. The check fails if it ever got any.
func (s *scope) bystander() (neverStarted func()) {
	s.T.Helper()
	job := s.Gang("bystander").GPUs(8).Job(2)
	s.Create(job)
	s.WaitPhase("bystander", gang.Queued)
	return func() {
		s.T.Helper()
		s.Must(s.NoneBound("bystander")())
		s.Equal("the bystander's attempt", s.WaitPhase("bystander", gang.Queued).Attempt, 0)
		s.Delete(job)
	}
}

func (s *scope) muster(args ...string) string {
	s.T.Helper()
	out, err := s.Muster.Output(s.T.Context(), append(args, "--namespace", s.Namespace)...)
	s.Must(err)
	return string(out)
}

func (s *scope) wantText(what, text string, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.T.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

package doctor

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/muster/muster/internal/gang"
)

func TestSchedulerVersion(t *testing.T) {
	for _, c := range []struct {
		cluster, emulated, image string
		verdict                  Verdict
		says                     string
	}{
		{"v1.35.2-gke.1", "35", "k:v1.35.2", OK, "the cluster is 1.35"},
		{"v1.34.1", "34", "host:5000/k:v1.34.4@sha256:0", OK, "v1.34.4"},
		{"v1.34.1", "34", "k:v1.34.1", Warning, "to two pods Upgrade Muster with the same values, or set scheduler.image.tag=v1.34.4"},
		{"v1.36.3", "35", "k:v1.36.3", Fault, "emulates 1.35, and may lack APIs that it needs Upgrade Muster with the same values, or set scheduler.image.tag=v1.35.1"},
		{"v1.36.3", "35", "k:v1.35.4", OK, "emulates 1.35"},
		{"v1.36.3", "36", "k:v1.35.4", Warning, "tag=v1.36.3"},
		{"v1.37.0", "37", "k:v1.35.4", Fault, "one minor version less"},
		{"v1.37.0", "37", "k:latest", Unchecked, "no version"},
		{"v1.35.0", "35", "", Warning, "own kube-scheduler v1.35.0"},
		{"v1.35.1", "35", "", OK, "no bundled scheduler"},
	} {
		bundled := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: gang.BundledScheduler, Namespace: defaultNamespace}}
		if bundled.Spec.Template.Spec.Containers = []corev1.Container{{Image: c.image}}; c.image == "" {
			bundled.Name = "other"
		}
		e := &exam{Doctor: Doctor{Client: fake.NewClientset(bundled)}, home: defaultNamespace, info: &version.Info{GitVersion: c.cluster, EmulationMinor: c.emulated}}
		if f := e.schedulerVersion(t.Context()); f.Verdict != c.verdict || !strings.Contains(f.Detail+" "+f.Remedy, c.says) {
			t.Errorf("%+v: got %+v", c, f)
		}
	}
}

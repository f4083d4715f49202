package admission

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/offline"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
	"github.com/muster/muster/test/cluster/clustertest"
)

// TestExamples applies each manifest as it is shipped, and then runs it without its command and its user's claims.
func TestExamples(t *testing.T) {
	t.Parallel()
	const root = "../../../examples/"
	files, err := filepath.Glob(root + "*/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	// The demo and the operators have their own tests.
	for _, file := range slices.DeleteFunc(files, func(file string) bool {
		return strings.Contains(file, "allreduce") || strings.Contains(file, "operators")
	}) {
		t.Run(strings.TrimPrefix(file, root), func(t *testing.T) {
			s := clustertest.Parallel(t).WithNodes(1)
			c, heard := listening(s)
			size := 0
			for _, object := range load(s, file) {
				s.Must(c.Create(t.Context(), object.DeepCopyObject().(client.Object), client.DryRunAll))
				object, pods := runnable(s, object)
				s.Create(object)
				size += pods
			}
			if len(*heard) > 0 {
				t.Errorf("warnings: %q", *heard)
			}
			name := firstGang(s)
			spec, err := wire.Parse(s.Members(name)[0], gang.Defaults{})
			if s.Must(err); spec.Window != nil {
				// Which of the two depends on the hour.
				s.WaitRecord(name, func(r *gang.Record) error {
					if r.Phase != gang.Running && r.Reason != gang.ReasonOutsideWindow {
						return fmt.Errorf("%s, %s", r.Phase, r.Reason)
					}
					return nil
				})
				return
			}
			if spec.Group != "" {
				size = spec.Size
			}
			expectGang(s, name, size)
		})
	}
}

// firstGang is the only one, but for a sweep.
func firstGang(s *clustertest.Scope) (name string) {
	s.Eventually(func() error {
		pods := s.Pods()
		if len(pods) == 0 {
			return errors.New("there is no pod")
		}
		name = pods[0].Annotations[gang.AnnotationGang]
		return nil
	})
	return name
}

func load(s *clustertest.Scope, file string) (objects []client.Object) {
	documents, err := offline.ReadPaths([]string{file}, nil)
	s.Must(err)
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for _, document := range documents {
		decoded, err := runtime.Decode(strict, document.JSON)
		s.Must(err)
		object := decoded.(client.Object)
		object.SetNamespace(s.Namespace)
		objects = append(objects, object)
	}
	return objects
}

// runnable keeps an object's pods in the scope's pool and running. A CronJob becomes one run.
func runnable(s *clustertest.Scope, object client.Object) (_ client.Object, pods int) {
	var spec *corev1.PodSpec
	switch o := object.(type) {
	case *batchv1.CronJob:
		return runnable(s, &batchv1.Job{ObjectMeta: o.ObjectMeta, Spec: o.Spec.JobTemplate.Spec})
	case *corev1.Pod:
		spec, pods = &o.Spec, 1
	case *corev1.ReplicationController:
		spec, pods = &o.Spec.Template.Spec, int(*o.Spec.Replicas)
	default:
		w := workload.Of(o)
		spec, pods = &w.Template.Spec, w.Pods
	}
	spec.NodeSelector, spec.Containers[0].Command = map[string]string{clustertest.PoolLabel: s.Namespace}, nil
	for i, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			spec.Volumes[i].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		}
	}
	return object, pods
}

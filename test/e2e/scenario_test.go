//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/e2e/rig"
)

// A scenario is one test's namespace, and what a user does in it.
type scenario struct {
	testing.TB
	namespace string
}

var scenarios atomic.Int32

func newScenario(tb testing.TB) *scenario {
	s := &scenario{tb, fmt.Sprint("e2e-", scenarios.Add(1))}
	s.kubectl("create", "namespace", s.namespace)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(describe(s.namespace))
		}
		s.must(cluster.Client.CoreV1().Namespaces().Delete(context.Background(), s.namespace, metav1.DeleteOptions{}))
	})
	s.await("the namespace to take pods", func() error {
		if _, err := cluster.Client.CoreV1().ServiceAccounts(s.namespace).Get(s.Context(), "default", metav1.GetOptions{}); err != nil {
			return err
		}
		_, err := cluster.Client.CoreV1().ConfigMaps(s.namespace).Get(s.Context(), "kube-root-ca.crt", metav1.GetOptions{})
		return err
	})
	return s
}

func (s *scenario) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) await(what string, check func() error) {
	s.Helper()
	s.must(cluster.Await(s.Context(), what, check))
}

func (s *scenario) kubectl(args ...string) string {
	s.Helper()
	out, err := rig.Run(cluster.Tool("kubectl", append([]string{"--namespace", s.namespace}, args...)...))
	s.must(err)
	return out
}

func (s *scenario) muster(args ...string) string {
	s.Helper()
	out, err := rig.Run(cluster.Command(cliPath, append(args, "--namespace", s.namespace)...))
	s.must(err)
	return out
}

func (s *scenario) readJobs(path string) []*batchv1.Job {
	s.Helper()
	file, err := os.Open(path)
	s.must(err)
	defer file.Close()
	var jobs []*batchv1.Job
	for decoder := utilyaml.NewYAMLToJSONDecoder(file); ; {
		job := &batchv1.Job{}
		err := decoder.Decode(job)
		if errors.Is(err, io.EOF) {
			return jobs
		}
		s.must(err)
		jobs = append(jobs, job)
	}
}

func (s *scenario) apply(objects ...runtime.Object) {
	s.Helper()
	var manifest bytes.Buffer
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		s.must(err)
		fmt.Fprintf(&manifest, "---\n%s", document)
	}
	cmd := cluster.Tool("kubectl", "--namespace", s.namespace, "apply", "--filename", "-")
	cmd.Stdin = &manifest
	_, err := rig.Run(cmd)
	s.must(err)
}

// spread makes a Job cross the network, where Muster would pack it on one
// node. Each pod requests a slot, of which a node has only its share.
func (s *scenario) spread(job *batchv1.Job) {
	s.Helper()
	for _, node := range rig.Nodes {
		s.must(cluster.Advertise(s.Context(), node.Name, s.slot(job.Name), int(*job.Spec.Completions+1)/2))
	}
	setLimit(&job.Spec.Template.Spec.Containers[0], s.slot(job.Name), 1)
}

func (s *scenario) slot(name string) corev1.ResourceName {
	return corev1.ResourceName("example.com/" + s.namespace + "-" + name)
}

func setLimit(c *corev1.Container, name corev1.ResourceName, amount int64) {
	if c.Resources.Limits == nil {
		c.Resources.Limits = corev1.ResourceList{}
	}
	c.Resources.Limits[name] = *resource.NewQuantity(amount, resource.DecimalSI)
}

// pods are those of a Job that are not being deleted, by completion index.
func (s *scenario) pods(job string) []corev1.Pod {
	s.Helper()
	list, err := cluster.Client.CoreV1().Pods(s.namespace).List(s.Context(), metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job})
	s.must(err)
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
}

// log is what a pod's first container has printed.
func (s *scenario) log(pod *corev1.Pod) (string, error) {
	options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name}
	log, err := cluster.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(context.Background())
	return string(log), err
}

// record reads a gang's record. As no scenario expects a gang to fail, that ends the test at once.
func (s *scenario) record(name string) (*gang.Record, error) {
	s.Helper()
	stored, err := cluster.Client.CoreV1().ConfigMaps(s.namespace).Get(s.Context(), gang.RecordName(name), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	record, err := gang.DecodeRecord(stored.Data)
	s.must(err)
	if record.Phase == gang.Failed || record.Phase == gang.Invalid {
		s.Fatalf("gang %s is %s: %s: %s", name, record.Phase, record.Reason, record.Message)
	}
	return record, nil
}

func (s *scenario) awaitPhase(name string, phase gang.Phase) (record *gang.Record) {
	s.Helper()
	s.await(fmt.Sprintf("gang %s to be %s", name, phase), func() (err error) {
		if record, err = s.record(name); err == nil && record.Phase != phase {
			err = fmt.Errorf("it is %s: %s: %s", record.Phase, record.Reason, record.Message)
		}
		return err
	})
	return record
}

// awaitSuccess waits until a gang has succeeded after that many restarts, its
// Jobs are Complete, and none of their pods holds room on a node.
func (s *scenario) awaitSuccess(name string, restarts int, jobs ...string) {
	s.Helper()
	if record := s.awaitPhase(name, gang.Succeeded); record.Attempt != restarts {
		s.Errorf("gang %s succeeded in attempt %d, want %d; the last failure was %+v", name, record.Attempt, restarts, record.Failure)
	}
	for _, name := range jobs {
		s.await("Job "+name+" to be Complete with its room freed", func() error {
			job, err := cluster.Client.BatchV1().Jobs(s.namespace).Get(s.Context(), name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
				return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
			}) {
				return fmt.Errorf("its conditions are %+v", job.Status.Conditions)
			}
			live, err := cluster.Client.CoreV1().Pods(s.namespace).List(s.Context(), metav1.ListOptions{
				LabelSelector: batchv1.JobNameLabel + "=" + name,
				FieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
			})
			if err == nil && len(live.Items) > 0 {
				err = fmt.Errorf("pod %s is %s", live.Items[0].Name, live.Items[0].Status.Phase)
			}
			return err
		})
	}
}

// wantBothNodes goes by the kubelets' events, as pods that only served are deleted at the end.
func (s *scenario) wantBothNodes() {
	s.Helper()
	s.await("each kubelet to report that it started a pod", func() error {
		events, err := cluster.Client.CoreV1().Events(s.namespace).List(s.Context(), metav1.ListOptions{FieldSelector: "reason=Started,source=kubelet"})
		if err != nil {
			return err
		}
		for _, node := range rig.Nodes {
			if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Source.Host == node.Name }) {
				return fmt.Errorf("%s has not", node.Name)
			}
		}
		return nil
	})
}

// describe is what one would look at first in a namespace after a failure.
func describe(namespace string) string {
	var text strings.Builder
	show := func(args ...string) string {
		out, _ := cluster.Tool("kubectl", append([]string{"--namespace", namespace}, args...)...).CombinedOutput()
		fmt.Fprintf(&text, "\n$ kubectl %s\n%s", strings.Join(args, " "), out)
		return string(out)
	}
	listed := show("get", "jobs,pods", "--output", "wide")
	show("get", "configmaps", "--selector", gang.LabelManagedBy+"="+gang.Manager, "--output", "jsonpath={.items[*].data}")
	show("events")
	for _, pod := range regexp.MustCompile(`(?m)^pod/\S+`).FindAllString(listed, -1) {
		show("logs", pod, "--all-containers", "--tail", "40")
	}
	return text.String()
}

// absolute is the path of a file of the checkout, named from this directory.
func absolute(path string) string {
	here, err := os.Getwd()
	if err != nil {
		panic(err)
	}
	return filepath.Join(here, path)
}

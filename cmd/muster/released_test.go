package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/muster/muster/extender"
	"github.com/muster/muster/internal/gang"
	mustermetrics "github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/webhook"
)

// TestReleasedSurface holds the product to testdata/released.txt, which loses a line
// only with an upgrade step in CHANGELOG.md. The record's format is pinned in package gang.
func TestReleasedSurface(t *testing.T) {
	released := sets.New(strings.Split(strings.TrimSpace(readFile(t, "testdata/released.txt")), "\n")...)
	s := surface{t, sets.New[string]()}
	s.keys()
	s.reasons()
	s.variables()
	s.commands(newRoot("muster", genericiooptions.NewTestIOStreamsDiscard()))
	s.routes()
	s.metrics()
	s.chartValues("", kyaml.MustParse(readFile(t, "../../manifests/chart/values.yaml")))
	if gone := released.Difference(s.lines); len(gone) > 0 {
		t.Errorf("released, and no longer there:\n%s", strings.Join(sets.List(gone), "\n"))
	}
	if added := s.lines.Difference(released); len(added) > 0 {
		t.Errorf("add to testdata/released.txt:\n%s", strings.Join(sets.List(added), "\n"))
	}
}

func readFile(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// surface collects what users can depend on, one line each.
type surface struct {
	*testing.T
	lines sets.Set[string]
}

func (s surface) add(format string, args ...any) { s.lines.Insert(fmt.Sprintf(format, args...)) }

func (s surface) keys() {
	for _, key := range append(gang.Keys(), gang.AnnotationGang, gang.AnnotationPorts, gang.AnnotationRank, gang.AnnotationRun,
		gang.AnnotationAttempt, gang.AnnotationSuspended, gang.LabelSubdomain) {
		s.add("key %s", key)
	}
	s.add("gate %s", gang.Gate)
	s.add("resource %s", gang.Marker)
	for _, phase := range gang.Phases() {
		s.add("phase %s", phase)
	}
}

// reasons reads the constants from the source, as nothing lists them.
func (s surface) reasons() {
	for _, match := range regexp.MustCompile(`\bReason += "(\w+)"`).FindAllStringSubmatch(readFile(s.T, "../../internal/gang/phase.go"), -1) {
		s.add("reason %s", match[1])
	}
}

// variables wires a pod of every framework in each way that it accepts. A pod
// that is running keeps its references, so where they point is pinned too.
func (s surface) variables() {
	settings := []string{
		"size=4 max-runtime=1h", "size=4 min-size=2", "size=4 host-ports=20", "size=4 mode=direct", "roles=launcher=1,worker=2 role=launcher",
		"roles=ps=1,worker=2 role=ps", "roles=ps=1,worker=2 role=ps mode=direct", "roles=ps=1,worker=2,heter=1 role=worker mode=direct",
		"roles=ps=1,worker=2 role=ps mode=launcher",
	}
	for _, framework := range wire.Frameworks() {
		for _, setting := range settings {
			// Elastic paddle is accepted only with an etcd.
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Args: []string{"--master=etcd://etcd:2379"}}}}}
			pod.Name, pod.Labels, pod.Annotations = "p", map[string]string{gang.Label: "g"}, map[string]string{gang.KeyFramework: framework}
			for pair := range strings.FieldsSeq(setting) {
				key, value, _ := strings.Cut(pair, "=")
				pod.Annotations[gang.Prefix+key] = value
			}
			if spec, err := wire.Parse(pod, gang.Defaults{}); err == nil {
				s.injected(framework, pod, spec)
			}
		}
	}
}

func (s surface) injected(framework string, pod *corev1.Pod, spec *gang.Spec) {
	var ports []int32
	for i := range spec.HostPorts {
		ports = append(ports, int32(20000+i))
	}
	injection, err := wire.Inject(pod, &pod.Spec.Containers[0], spec, ports)
	if err != nil {
		s.Fatal(err)
	}
	for _, variable := range injection.Before {
		if strings.HasPrefix(variable.Name, "MUSTER_") {
			s.add("variable %s", variable.Name)
		} else {
			s.add("variable %s of %s", variable.Name, framework)
		}
		switch from := variable.ValueFrom; {
		case from != nil && from.ConfigMapKeyRef != nil:
			s.add("reference to record key %s", from.ConfigMapKeyRef.Key)
		case from != nil && from.FieldRef != nil:
			s.add("reference to %s", from.FieldRef.FieldPath)
		}
	}
}

func (s surface) commands(command *cobra.Command) {
	kubectl := pflag.NewFlagSet("", pflag.ContinueOnError)
	genericclioptions.NewConfigFlags(false).AddFlags(kubectl)
	s.add("command %s", command.CommandPath())
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		// The rest of kubectl's flags come and go together with these.
		if kubectl.Lookup(flag.Name) == nil || flag.Name == "kubeconfig" || flag.Name == "namespace" {
			s.add("flag %s --%s", command.CommandPath(), strings.TrimSuffix(flag.Name+" -"+flag.Shorthand, " -"))
		}
	})
	for _, child := range command.Commands() {
		s.commands(child)
	}
}

func (s surface) routes() {
	for _, route := range []string{
		webhook.PathMutatePod, webhook.PathMutateSweep, webhook.PathRoutePod,
		webhook.PathValidateBinding, webhook.PathValidateOverrides, webhook.PathValidateTeams, webhook.PathValidateWorkload,
	} {
		s.add("route %s", route)
	}
	handler := (&extender.Extender{Scheduler: func() *scheduler.Scheduler { return nil }}).Handler()
	for _, route := range []string{"/v1/filter", "/v1/prioritize", "/v1/preempt", "/v1/bind"} {
		reply := httptest.NewRecorder()
		if handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, route, nil)); reply.Code != http.StatusNotFound {
			s.add("route %s", route)
		}
	}
}

var watchCertificate = sync.OnceFunc(func() { mustermetrics.WatchCertificate(time.Now) })

func (s surface) metrics() {
	watchCertificate()
	descriptions := make(chan *prometheus.Desc, 1000)
	ctrlmetrics.Registry.(*prometheus.Registry).Describe(descriptions)
	close(descriptions)
	own := regexp.MustCompile(`fqName: "(muster_\w+)".*variableLabels: (\{.*\})\}`)
	for description := range descriptions {
		if match := own.FindStringSubmatch(description.String()); match != nil {
			s.add("metric %s%s", match[1], match[2])
		}
	}
}

func (s surface) chartValues(path string, node *kyaml.RNode) {
	fields, err := node.Fields()
	if err != nil || len(fields) == 0 {
		s.add("chart value %s", path[1:])
	}
	for _, field := range fields {
		s.chartValues(path+"."+field, node.Field(field).Value)
	}
}

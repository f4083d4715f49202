//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/kubeversion"
	"github.com/muster/muster/manifests"
	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/process"
	"github.com/muster/muster/test/e2e/rig"
)

const (
	musterImage         = "localhost/muster:e2e"
	schedulerRepository = "localhost/kube-scheduler"
	kubeletMinor        = 34
)

// A registration is the values by which an install differs from the default.
type registration string

const (
	bundledScheduler registration = "scheduler.bundled=true"
	clusterScheduler registration = "scheduler.bundled=false"
	// managedCluster has the issuer that siteCA makes.
	managedCluster registration = "hostNetwork=true,ports.webhook=10443,ports.extender=10444,certificates.issuerRef.name=site"
)

// installed is empty until the first install.
var installed registration

// schedulerImage wraps the control plane's kube-scheduler. It has the tag that the chart should derive from the cluster.
func schedulerImage() (rig.Image, error) {
	program := filepath.Join(os.Getenv("KUBE_BIN_DIR"), binaries.Scheduler)
	version, err := rig.Run(exec.Command(program, "--version"))
	if err != nil {
		return rig.Image{}, err
	}
	own := utilversion.MustParseGeneric(regexp.MustCompile(`v\d+\.\d+\.\d+`).FindString(version))
	if own.Minor() > kubeletMinor {
		// Helm cannot tell such a cluster from one that emulates the version before.
		own = own.SubtractMinor(1).WithPatch(0)
	}
	return rig.Image{
		Name:     fmt.Sprintf("%s:v%s", schedulerRepository, kubeversion.Safe(own)),
		Env:      []string{"PATH=/usr/local/bin"},
		Programs: map[string]string{"/usr/local/bin/kube-scheduler": program},
	}, nil
}

// install installs or upgrades the chart as an operator would, with only the
// images changed. When the test ends, it checks how Muster fared.
func install(tb testing.TB, how registration) {
	s := &scenario{tb, manifests.DefaultNamespace}
	tb.Cleanup(func() { checkReplicas(s) })
	if installed == how {
		return
	}
	installed = ""
	s.must(cluster.ConfigureScheduler(s.Context(), nil))

	repository, tag, _ := strings.Cut(musterImage, ":")
	_, err := rig.Run(cluster.Tool("helm", "upgrade", "--install", "muster", "../../manifests/chart",
		"--namespace", s.namespace, "--create-namespace",
		"--set", "image.repository="+repository, "--set", "image.tag="+tag,
		"--set", "scheduler.image.repository="+schedulerRepository,
		"--set", string(how)))
	s.must(err)
	s.awaitReplicas("muster", 2)
	if how != clusterScheduler {
		s.awaitReplicas("muster-scheduler", 2)
	} else {
		s.awaitReplicas("muster-scheduler", 0)
		registerWithClusterScheduler(s)
	}
	s.await("the webhook to be trusted and reachable", admit)
	installed = how
}

// registerWithClusterScheduler follows docs/install.md.
func registerWithClusterScheduler(s *scenario) {
	dir := cluster.Path("muster-scheduler-tls")
	s.must(os.MkdirAll(dir, 0o700))
	for name, content := range s.secret("muster-scheduler-tls").Data {
		s.must(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	stock := filepath.Join(dir, "stock.yaml")
	s.must(os.WriteFile(stock, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"), 0o600))

	ip := s.kubectl("get", "service", "muster", "--output", "jsonpath={.spec.clusterIP}")
	merged := s.muster("scheduler-config", "--merge", stock, "--url", "https://"+ip+":9444",
		"--ca-file", dir+"/ca.crt", "--cert-file", dir+"/tls.crt", "--key-file", dir+"/tls.key")
	s.must(cluster.ConfigureScheduler(s.Context(), []byte(merged)))
}

// admit has the API server put a member through the webhook, without creating it.
func admit() error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{gang.Label: "probe", gang.Prefix + "size": "1"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: pytorch.image().Name}}},
	}
	pod, err := cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(context.Background(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil && pod.Annotations[gang.AnnotationGang] == "" {
		err = errors.New("a member was admitted without the webhook")
	}
	return err
}

func (s *scenario) secret(name string) *corev1.Secret {
	s.Helper()
	secret, err := cluster.Client.CoreV1().Secrets(manifests.DefaultNamespace).Get(s.Context(), name, metav1.GetOptions{})
	s.must(err)
	return secret
}

// replicas are the pods of one of the chart's Deployments.
func (s *scenario) replicas(name string) []corev1.Pod {
	s.Helper()
	list, err := cluster.Client.CoreV1().Pods(manifests.DefaultNamespace).List(context.Background(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + name})
	s.must(err)
	return list.Items
}

// awaitReplicas stands in for helm --wait, which would sit out a crash loop.
func (s *scenario) awaitReplicas(name string, want int) {
	s.Helper()
	s.await(fmt.Sprintf("%d ready replicas of %s", want, name), func() error {
		pods, ready := s.replicas(name), 0
		for _, pod := range pods {
			for _, status := range pod.Status.ContainerStatuses {
				if status.RestartCount > 0 {
					return process.Fatal(fmt.Errorf("%s has crashed", pod.Name))
				}
				if status.Ready {
					ready++
				}
			}
		}
		if len(pods) != want || ready != want {
			return fmt.Errorf("%d of %d are ready", ready, len(pods))
		}
		return nil
	})
}

// refusal is how the API server words the verdict of RBAC, and of an admission policy.
var refusal = regexp.MustCompile(`.*(cannot \w+ resource|ValidatingAdmissionPolicy).*`)

// checkReplicas saves the logs of the chart's pods. None may have crashed, or lacked a right.
func checkReplicas(s *scenario) {
	for _, pod := range append(s.replicas("muster"), s.replicas("muster-scheduler")...) {
		log, err := s.log(&pod)
		if err := errors.Join(err, os.WriteFile(filepath.Join(logDir, pod.Name+".log"), []byte(log), 0o644)); err != nil {
			s.Error(err)
		}
		if line := refusal.FindString(log); line != "" {
			s.Errorf("%s was refused a request:\n%s", pod.Name, line)
		}
		for _, status := range pod.Status.ContainerStatuses {
			if status.RestartCount > 0 {
				s.Errorf("%s was restarted after %s", pod.Name, status.LastTerminationState.Terminated)
			}
		}
	}
	if installed == "" {
		s.Log(describe(s.namespace))
	}
}

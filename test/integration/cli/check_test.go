package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/doctor"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/schedconfig"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/process"
	"github.com/muster/muster/test/testcerts"
)

// finds waits for a verdict. It examines in this process, to be less patient than the command.
func finds(s *clustertest.Scope, check string, verdict doctor.Verdict, parts ...string) {
	s.T.Helper()
	d := doctor.Doctor{Client: s.Client, Namespace: s.Namespace, Patience: 2 * time.Second}
	s.Eventually(func() error {
		for f := range d.Examine(s.T.Context()) {
			lacks := func(part string) bool { return !strings.Contains(f.Detail+" "+f.Remedy, part) }
			if f.Check != check {
				continue
			} else if f.Verdict != verdict || slices.ContainsFunc(parts, lacks) {
				return fmt.Errorf("got %+v, want %s with %q", f, verdict, parts)
			}
			return nil
		}
		return fmt.Errorf("%s was not checked", check)
	})
}

// alone gives a scope to a test that changes the install, with a node for the probe pod.
func alone(t *testing.T) *clustertest.Scope {
	s := clustertest.Serial(t)
	s.AddNodes(s.Node("n").Node())
	return s
}

func TestCheckPassesASoundInstallAndLeavesNothingBehind(t *testing.T) {
	s := alone(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Patch(namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })
	admin(s).succeeds("check").prints(`^ok API server`, `^ok Registration`, `^ok Webhook wired`, `^ok Certificates`, `^ok Leader`, `^ok Scheduler`, `^ok Routing`)
	researcher(s, []string{"get", "list", "create", "delete"}, "pods").succeeds("check").prints(
		`^unchecked Registration you may not`, `^ok Webhook`, `^ok Certificates`, `^unchecked Leader`, `^ok Scheduler`, `^ok Routing`)
	researcher(s, reading, "pods").fails("check").prints(`^unchecked Webhook you may not create pods`).notes("nothing of Muster's could be checked")
	if pods := s.Pods(); len(pods) > 0 {
		t.Errorf("%s was left behind", pods[0].Name)
	}
}

func TestCheckFindsANamespaceThatTheWebhookLeavesOut(t *testing.T) {
	s := alone(t)
	restore := editWebhook(s, func(hook *admissionv1.MutatingWebhook) {
		excluded := &hook.NamespaceSelector.MatchExpressions[0]
		excluded.Values = append(excluded.Values, s.Namespace)
	})
	defer restore()
	finds(s, "Webhook", doctor.Fault, "admitted unchanged", "namespaceSelector")
	admin(s).fails("check").prints(`^fault Webhook`, `→ `).notes("1 of 9 checks found a fault")
}

func TestCheckFindsAWrongCA(t *testing.T) {
	s := alone(t)
	other, err := testcerts.NewCA()
	s.Must(err)
	restore := editWebhook(s, func(hook *admissionv1.MutatingWebhook) { hook.ClientConfig.CABundle = other.PEM() })
	defer restore()
	finds(s, "Webhook", doctor.Fault, "x509", "caBundle")
}

func TestCheckFindsEachFaultOfTheWebhookForBindings(t *testing.T) {
	s := alone(t)
	other, err := testcerts.NewCA()
	s.Must(err)
	config := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "muster-bindings"}}
	s.Refresh(config)
	shipped := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: config.Name}, Webhooks: config.DeepCopy().Webhooks}
	s.Patch(config, func() { config.Webhooks[0].ClientConfig.CABundle = other.PEM() })
	finds(s, "Registration", doctor.Warning, "bindings.muster.dev", "another caBundle")
	s.Must(s.Objects.Delete(s.T.Context(), config))
	finds(s, "Registration", doctor.Warning, "no ValidatingWebhookConfiguration muster-bindings")
	s.Must(s.Objects.Create(s.T.Context(), shipped))
	finds(s, "Registration", doctor.OK)
}

// The local cluster runs no pods of Muster's, so this puts the chart's objects there without them.
func TestCheckFollowsTheWebhookToItsDeploymentAndSecret(t *testing.T) {
	s := alone(t)
	ca, err := testcerts.NewCA()
	s.Must(err)
	restore := editWebhook(s, func(hook *admissionv1.MutatingWebhook) {
		hook.ClientConfig = admissionv1.WebhookClientConfig{CABundle: ca.PEM(), Service: &admissionv1.ServiceReference{Namespace: s.Namespace, Name: "muster"}}
	})
	defer restore()
	finds(s, "Replicas", doctor.Fault, "no Deployment "+s.Namespace+"/muster")
	finds(s, "Webhook", doctor.Fault, `service "muster" not found`, "muster manifests")
	finds(s, "Leader", doctor.Fault, "no Lease")

	s.Create(s.Pod("muster").GPUs(8).Edit(func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "serving"}}}}
	}).Deployment(2))
	finds(s, "Replicas", doctor.Warning, "1 of 2 ready")
	finds(s, "Certificates", doctor.Fault, "no Secret "+s.Namespace+"/serving", "cert-manager")

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "serving"}}
	s.Create(secret)
	for host, verdict := range map[string]doctor.Verdict{"muster.elsewhere.svc": doctor.Fault, "muster." + s.Namespace + ".svc": doctor.OK} {
		pair, err := ca.Issue("muster", host)
		s.Must(err)
		s.Patch(secret, func() { secret.Data = map[string][]byte{corev1.TLSCertKey: pair.Cert} })
		finds(s, "Certificates", verdict, "serving certificate")
	}
	server := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "muster"}}
	s.Patch(server, func() { server.Spec.Replicas = new(int32(0)) })
	finds(s, "Replicas", doctor.Fault, "scaled to 0")
}

// editWebhook changes the webhook for pods, until restore is called.
func editWebhook(s *clustertest.Scope, edit func(*admissionv1.MutatingWebhook)) (restore func()) {
	config := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "muster"}}
	s.Refresh(config)
	shipped := config.DeepCopy()
	s.Patch(config, func() { edit(&config.Webhooks[0]) })
	return func() {
		shipped.ResourceVersion = config.ResourceVersion
		s.Must(s.Objects.Update(s.T.Context(), shipped))
		finds(s, "Webhook", doctor.OK)
	}
}

func TestCheckFindsEachFaultOfRouting(t *testing.T) {
	s := alone(t)
	config := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: gang.RoutingWebhook}}
	s.Refresh(config)
	shipped := config.DeepCopy()
	s.Patch(config, func() { config.Webhooks[0].FailurePolicy = new(admissionv1.Fail) })
	finds(s, "Routing", doctor.Fault, "fails closed")
	s.Delete(config)
	finds(s, "Routing", doctor.Warning, "not routed", "routeGPUPods")
	shipped.ResourceVersion = ""
	s.Create(shipped)
	finds(s, "Routing", doctor.OK)

	s.RestartWith("--scheduler-name=other")
	finds(s, "Routing", doctor.Fault, `routed to "other-gpu", but no scheduler`)
}

func TestCheckFindsThatMusterIsDown(t *testing.T) {
	s := alone(t)
	s.Muster.Replicas[0].Terminate()
	finds(s, "Leader", doctor.Fault, "nobody renews")
	finds(s, "Webhook", doctor.Fault, "failed calling webhook")
	finds(s, "Scheduler", doctor.Fault)
	s.Must(s.Muster.Start(t.Context()))
	finds(s, "Scheduler", doctor.OK)
}

func TestCheckFindsEachFaultOfTheScheduler(t *testing.T) {
	s := alone(t)
	s.MusterScheduler.Kill()
	t.Cleanup(func() { s.Must(s.MusterScheduler.Start(context.Background())) })
	finds(s, "Routing", doctor.Warning, `left to the scheduler "default-scheduler"`)
	finds(s, "Scheduler", doctor.Fault, `no scheduler named "muster"`, "scheduler-config --merge")

	foreign := t.TempDir()
	s.Must(testcerts.SelfSigned(foreign, "127.0.0.1"))
	registered := func(url, clientDir string) []byte {
		config, err := schedconfig.New(schedconfig.Options{
			URL: url, CAFile: filepath.Join(s.Muster.CertDir, "ca.crt"),
			CertFile: filepath.Join(clientDir, "client.crt"), KeyFile: filepath.Join(clientDir, "client.key"),
		})
		s.Must(err)
		return config
	}
	var nowhere int
	s.Must(process.FreePorts(&nowhere))
	for i, c := range []struct {
		config []byte
		want   string
	}{
		{[]byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles: [{schedulerName: muster}]\n"), "without asking Muster"},
		{registered(s.Muster.Replicas[0].ExtenderURL, foreign), "certificate"},
		{registered(fmt.Sprint("https://127.0.0.1:", nowhere), s.Muster.CertDir), "cannot reach Muster"},
	} {
		scheduler, err := s.NewScheduler(fmt.Sprint("wrong-scheduler-", i), c.config, nil)
		s.Must(err)
		t.Cleanup(scheduler.Kill)
		s.Must(scheduler.Start(t.Context()))
		finds(s, "Scheduler", doctor.Fault, c.want)
		scheduler.Kill()
	}
}

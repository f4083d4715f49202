package manifests_test

import (
	"bytes"
	stdcmp "cmp"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/certs"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/kubeversion"
	"github.com/muster/muster/internal/schedconfig"
	"github.com/muster/muster/manifests"
	"github.com/muster/muster/test/rendered"
	"github.com/muster/muster/test/testcerts"
)

type install []*unstructured.Unstructured

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func render(t *testing.T, o manifests.Options) install {
	t.Helper()
	objects, err := rendered.Objects(o)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func set(values ...string) manifests.Options { return manifests.Options{Set: values} }

func file(text string) manifests.Options {
	return manifests.Options{Files: []manifests.File{{Name: "mine.yaml", Data: []byte(text)}}}
}

func (in install) names(kind string) (names []string) {
	for _, object := range in {
		if object.GetKind() == kind {
			names = append(names, object.GetName())
		}
	}
	return names
}

func find[T any](t *testing.T, in install, kind, name string) (typed T) {
	t.Helper()
	i := slices.IndexFunc(in, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
	if i < 0 {
		t.Fatalf("no %s %s", kind, name)
	}
	must(0, yaml.Unmarshal(must(in[i].MarshalJSON()), &typed))
	return typed
}

func podSpec(t *testing.T, in install, name string) corev1.PodSpec {
	t.Helper()
	return find[appsv1.Deployment](t, in, "Deployment", name).Spec.Template.Spec
}

func TestKustomizeBaseHasNotDrifted(t *testing.T) {
	built := must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "kustomize"))
	got := must(rendered.Decode(must(built.AsYaml())))
	byName := cmpopts.SortSlices(func(a, b *unstructured.Unstructured) bool {
		return a.GetKind()+"/"+a.GetName() < b.GetKind()+"/"+b.GetName()
	})
	if diff := cmp.Diff(must(rendered.Objects(manifests.Options{})), got, byName); diff != "" {
		t.Errorf("run go generate ./manifests (-chart +kustomize):\n%s", diff)
	}
}

func TestEveryFieldIsKnownAndEveryNamespaceFollows(t *testing.T) {
	o := file(string(must(os.ReadFile("testdata/everything.yaml"))))
	o.Namespace = "123"
	for _, object := range render(t, o) {
		if text := string(must(object.MarshalJSON())); strings.Contains(text, "muster-system") {
			t.Errorf("%s %s: %s", object.GetKind(), object.GetName(), text)
		}
		if kind := object.GroupVersionKind(); scheme.Scheme.Recognizes(kind) {
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, must(scheme.Scheme.New(kind)), true); err != nil {
				t.Errorf("%s %s: %v", kind.Kind, object.GetName(), err)
			}
		}
	}
}

func TestOnlyMustersOwnNamespaceIsCreated(t *testing.T) {
	for namespace, want := range map[string][]string{"": {"muster-system"}, "kube-system": nil, "shared": nil} {
		if got := render(t, manifests.Options{Namespace: namespace}).names("Namespace"); !slices.Equal(got, want) {
			t.Errorf("into %q: namespaces %v, want %v", namespace, got, want)
		}
	}
}

func TestMusterHasNoRightBeyondItsList(t *testing.T) {
	got := map[string]string{}
	for _, rule := range find[rbacv1.ClusterRole](t, render(t, set()), "ClusterRole", "muster").Rules {
		writes := slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb == "get" || verb == "list" || verb == "watch" })
		for _, resource := range rule.Resources {
			got[resource] += strings.Join(writes, " ")
		}
	}
	want := map[string]string{
		"pods": "patch delete", "pods/status": "patch", "pods/binding": "create", "pods/eviction": "create",
		"jobs": "patch", "jobs/status": "patch", "configmaps": "create update delete", "services": "create delete",
		"events": "create patch", "tokenreviews": "create", "subjectaccessreviews": "create",
		"deployments": "", "replicasets": "", "statefulsets": "", "storageclasses": "", "namespaces": "", "nodes": "", "deviceclasses": "",
		"resourceclaims": "patch", "resourceclaims/status": "patch", "resourceclaims/binding": "patch",
		"jobsets": "", "leaderworkersets": "", "mpijobs": "", "rayclusters": "", "pytorchjobs": "patch", "rayjobs": "patch",
		"resourceclaimtemplates": "", "resourceslices": "", "devicetaintrules": "",
		"persistentvolumes": "", "persistentvolumeclaims": "", "resourcequotas": "", "poddisruptionbudgets": "", "priorityclasses": "", "peerauthentications": "",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("a new right needs an admission policy, and a line in docs/security.md (-want +got):\n%s", diff)
	}
}

func TestBundledSchedulerFollowsTheCluster(t *testing.T) {
	for version, want := range map[string]string{
		"": "v1.34.4", "1.35": "v1.35.1", "1.36.1": "v1.36.2", "1.37": "v1.37.0", "v1.35.4": "v1.35.4", "v1.34.7-eks-5e0fdde": "v1.34.7", "v1.36.2+k3s1": "v1.36.2",
	} {
		image := podSpec(t, render(t, manifests.Options{KubeVersion: version}), "muster-scheduler").Containers[0].Image
		if !strings.HasSuffix(image, "/kube-scheduler:"+want) {
			t.Errorf("on %q the image is %s, want the tag %s", version, image, want)
		}
		if checked := kubeversion.Safe(utilversion.MustParseGeneric(stdcmp.Or(version, manifests.OldestKubeVersion))); "v"+checked.String() != want {
			t.Errorf("on %q muster check asks for %s, and the chart for %s", version, checked, want)
		}
	}
	for line, want := range map[string]bool{"": true, "scheduler.bundled=false": false, "scheduler.image.tag=v1.35.0": false} {
		if got := must(manifests.NeedsCluster(set(line))); got != want {
			t.Errorf("with %q the cluster is asked: %t, want %t", line, got, want)
		}
	}
}

func TestBundledConfigurationIsThatOfSchedulerConfig(t *testing.T) {
	in := render(t, manifests.Options{Namespace: "gangs", Set: []string{"scheduler.name=gang"}})
	var got, want schedulerv1.KubeSchedulerConfiguration
	must(0, yaml.UnmarshalStrict([]byte(find[corev1.ConfigMap](t, in, "ConfigMap", "muster-scheduler").Data["config.yaml"]), &got))
	must(0, yaml.UnmarshalStrict(must(schedconfig.New(schedconfig.Options{
		Bundled: true, GPUs: gang.DefaultGPUs(), LeaseNamespace: "gangs", SchedulerName: "gang", URL: "https://muster.gangs.svc:9444", ServerName: "muster.gangs.svc",
		CAFile: "/etc/muster/tls/ca.crt", CertFile: "/etc/muster/tls/tls.crt", KeyFile: "/etc/muster/tls/tls.key",
	})), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-command +chart):\n%s", diff)
	}
}

func TestRoutingFollowsItsValues(t *testing.T) {
	for line, want := range map[string]bool{"": true, "scheduler.routeGPUPods=null": true, "scheduler.routeGPUPods=false": false, "scheduler.bundled=false": false} {
		if got := slices.Contains(render(t, set(line)).names("MutatingWebhookConfiguration"), gang.RoutingWebhook); got != want {
			t.Errorf("with %q the webhook is there: %t, want %t", line, got, want)
		}
	}
	configuration := func(in install) string {
		return find[corev1.ConfigMap](t, in, "ConfigMap", gang.BundledScheduler).Data["config.yaml"]
	}
	if text := configuration(render(t, set("scheduler.routeGPUPods=false"))); !strings.Contains(text, "muster-gpu") {
		t.Errorf("pods that were routed earlier have lost their profile:\n%s", text)
	}
	in := render(t, set(`extraArgs={--gpu-resources=a.io/x\,b.io/y,--fair-share,--gpu-resources=c.io/z}`))
	conditions := find[admissionv1.MutatingWebhookConfiguration](t, in, "MutatingWebhookConfiguration", gang.RoutingWebhook).Webhooks[0].MatchConditions
	for _, text := range []string{configuration(in), conditions[len(conditions)-1].Expression} {
		if !regexp.MustCompile(`(?s)"a.io/x".*"b.io/y".*"c.io/z"`).MatchString(text) || strings.Contains(text, "nvidia.com/gpu") {
			t.Errorf("--gpu-resources is not followed in:\n%s", text)
		}
	}
}

func TestHelmHooksAreNoPartOfAnInstall(t *testing.T) {
	if in := render(t, set()); in.names("Job") != nil || slices.Contains(in.names("ClusterRole"), "muster-uninstall") {
		t.Errorf("Jobs %v, ClusterRoles %v", in.names("Job"), in.names("ClusterRole"))
	}
}

func TestClustersOwnSchedulerStillGetsACertificate(t *testing.T) {
	in := render(t, set("scheduler.bundled=false"))
	if got := in.names("Deployment"); !slices.Equal(got, []string{"muster"}) || !slices.Contains(in.names("Certificate"), "muster-scheduler") {
		t.Errorf("Deployments %v, Certificates %v", got, in.names("Certificate"))
	}
}

func TestOwnIssuerIsNotForTheSchedulersCalls(t *testing.T) {
	in := render(t, set("certificates.issuerRef.name=internal,certificates.issuerRef.kind=ClusterIssuer"))
	type certificate struct {
		Spec struct{ IssuerRef struct{ Kind, Name string } }
	}
	for name, want := range map[string]string{"muster": "ClusterIssuer internal", "muster-extender": "Issuer muster-ca", "muster-scheduler": "Issuer muster-ca"} {
		if ref := find[certificate](t, in, "Certificate", name).Spec.IssuerRef; ref.Kind+" "+ref.Name != want {
			t.Errorf("%s is issued by %v", name, ref)
		}
	}
}

func TestAKSIsToldToLeaveEveryWebhookAlone(t *testing.T) {
	in := render(t, set())
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		if len(in.names(kind)) == 0 {
			t.Errorf("there is no %s", kind)
		}
		for _, name := range in.names(kind) {
			if find[admissionv1.MutatingWebhookConfiguration](t, in, kind, name).Annotations["admissions.enforcer/disabled"] != "true" {
				t.Errorf("%s %s is not annotated", kind, name)
			}
		}
	}
}

func TestHostNetworkGetsANamespaceThatAllowsIt(t *testing.T) {
	for line, want := range map[string]string{"": "restricted", "hostNetwork=true": "privileged"} {
		if got := find[corev1.Namespace](t, render(t, set(line)), "Namespace", manifests.DefaultNamespace).Labels["pod-security.kubernetes.io/enforce"]; got != want {
			t.Errorf("with %q the level is %s", line, got)
		}
	}
}

func TestOwnSecretNeedsNothingOfCertManager(t *testing.T) {
	dir := t.TempDir()
	must(0, testcerts.SelfSigned(dir))
	o := set("certificates.certManager=false,certificates.servingSecret=mine")
	o.SetFile = []string{"certificates.caBundle=" + filepath.Join(dir, certs.CAFile)}
	in := render(t, o)
	for _, object := range in {
		if bytes.Contains(must(object.MarshalJSON()), []byte("cert-manager")) {
			t.Errorf("%s %s names cert-manager", object.GetKind(), object.GetName())
		}
	}
	ca := must(os.ReadFile(filepath.Join(dir, certs.CAFile)))
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		for _, webhook := range find[admissionv1.MutatingWebhookConfiguration](t, in, kind, "muster").Webhooks {
			if !bytes.Equal(webhook.ClientConfig.CABundle, ca) {
				t.Errorf("%s trusts %s", webhook.Name, base64.StdEncoding.EncodeToString(webhook.ClientConfig.CABundle))
			}
		}
	}
	if got := podSpec(t, in, "muster").Volumes[0].Secret.SecretName; got != "mine" {
		t.Errorf("Muster mounts %s", got)
	}
}

func TestValuesLayerAsInHelm(t *testing.T) {
	o := file("\ufeffimage: {repository: example.com/a, tag: one}\r\nresources: {limits: null}\r\n---\r\nimage: {tag: two}\r\n")
	o.Set = []string{`extraArgs={--a,--b=x\,y},nodeSelector.example\.com/pool=007`, "tolerations[0].key=k,tolerations[0].tolerationSeconds=5"}
	o.SetString = []string{"nodeSelector.spot=true"}
	o.SetJSON = []string{`nodeSelector={"spot":"overridden","a":"1"}`, `{"nodeSelector":{"b":"2"}}`}
	o.SetLiteral = []string{`nodeSelector.c={x,y}`}
	spec := podSpec(t, render(t, o), "muster")
	container := spec.Containers[0]
	if diff := cmp.Diff(
		[]any{
			"example.com/a:two", corev1.ResourceList(nil), []string{"--a", "--b=x,y"},
			map[string]string{"example.com/pool": "007", "spot": "true", "a": "1", "b": "2", "c": "{x,y}", "kubernetes.io/os": "linux"},
			[]corev1.Toleration{{Key: "k", TolerationSeconds: new(int64(5))}},
		},
		[]any{container.Image, container.Resources.Limits, container.Args[len(container.Args)-2:], spec.NodeSelector, spec.Tolerations},
	); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMistakesAreNamedAndNothingIsPrinted(t *testing.T) {
	withKey := file("certificates: {certManager: false, caBundle: '-----BEGIN CERTIFICATE----- PRIVATE KEY'}")
	for want, o := range map[string]manifests.Options{
		"'replica' not allowed":                        set("replica=3"),
		"'/scheduler': additional properties 'bundle'": set("scheduler.bundle=false"),
		"'/replicas': got string, want integer":        set("replicas=two"),
		"'/replicas': minimum":                         set("replicas=0"),
		"missing property 'repository'":                set("image.repository=null"),
		"'/image/repository': 'example.com/m:v1'":      set("image.repository=example.com/m:v1"),
		"'/image/tag': got number, want string":        file("image: {tag: 1.10}"),
		`--set "image.tag=a,b": key "b" has no value`:  set("image.tag=a,b"),
		`--set-json "replicas=two"`:                    {SetJSON: []string{"replicas=two"}},
		"mine.yaml: cannot unmarshal":                  file("- a"),
		"mine.yaml: encoding: invalid UTF-8":           file("# caf\xe9\n"),
		"no such file":                                 {SetFile: []string{"certificates.caBundle=/no/such/file"}},
		"certificates.caBundle is needed":              set("certificates.certManager=false"),
		"holds a private key":                          withKey,
		"would compete for every pod":                  set("scheduler.name=default-scheduler"),
		"set the value preemptUnlabelled instead":      set("extraArgs={--preempt-unlabelled=true}"),
		"two of the ports are the same":                set("ports.webhook=9444"),
		"is the kubelet's":                             set("hostNetwork=true,ports.webhook=10250"),
		"must not be default":                          {Namespace: "default"},
		`the namespace "A b" is not valid`:             {Namespace: "A b"},
		"Muster needs v1.34.0 or later":                {KubeVersion: "1.33.9"},
		"expected one like 1.34":                       {KubeVersion: "latest"},
	} {
		var out bytes.Buffer
		if _, err := manifests.Write(&out, o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "template:") || out.Len() > 0 {
			t.Errorf("got %v and %d bytes, want %q", err, out.Len(), want)
		}
	}
}

func TestNotesWarnOfAnImageThatCannotBePulled(t *testing.T) {
	for line, want := range map[string]bool{"": true, "image.repository=example.com/muster": false} {
		if notes := must(manifests.Write(new(bytes.Buffer), set(line))); strings.Contains(notes, "is in no registry") != want {
			t.Errorf("with %q the notes are %q", line, notes)
		}
	}
}

// Package manifests holds the Helm chart, and renders it with Helm's engine.
// The kustomize base beside it is generated from the chart.
package manifests

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

//go:generate go run ./gen

const (
	// DefaultNamespace is the one namespace that Render also creates. Deleting
	// the manifests must not take with it a namespace that others may share.
	DefaultNamespace = "muster-system"
	// OldestKubeVersion is the first Kubernetes that the chart supports.
	OldestKubeVersion = "v1.34.0"
)

// Options are what one would pass to `helm template`. The zero value is the default install.
type Options struct {
	// Namespace is DefaultNamespace if empty.
	Namespace string
	// KubeVersion chooses the bundled scheduler; OldestKubeVersion if empty.
	KubeVersion string
	// Files and the rest override the chart's values, in this order, like Helm's
	// --values, --set-json, --set, --set-string, --set-file and --set-literal.
	Files                                        []File
	SetJSON, Set, SetString, SetFile, SetLiteral []string
}

// File is a file of values. Its Name is for errors.
type File struct {
	Name string
	Data []byte
}

// Render returns the objects of an install, in the order to apply them.
func Render(o Options) ([]*unstructured.Unstructured, error) {
	objects, _, err := render(o)
	return objects, err
}

// Write prints the objects of an install as YAML, and returns what the operator
// should know about it. It prints nothing if the options are wrong.
func Write(w io.Writer, o Options) (notes string, err error) {
	objects, notes, err := render(o)
	if err != nil {
		return "", err
	}
	for _, object := range objects {
		data, err := yaml.Marshal(object.Object)
		if err != nil {
			return "", err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", data); err != nil {
			return "", err
		}
	}
	return notes, nil
}

// NeedsKubeVersion reports whether o leaves the bundled scheduler's version open.
func NeedsKubeVersion(o Options) (bool, error) {
	r, err := newRelease(o)
	if err != nil {
		return false, err
	}
	bundled, _ := r.scope.PathValue("Values.scheduler.bundled")
	tag, _ := r.scope.PathValue("Values.scheduler.image.tag")
	return bundled == true && (tag == nil || tag == "") && o.KubeVersion == "", nil
}

func (o Options) namespace() (string, error) {
	namespace := cmp.Or(o.Namespace, DefaultNamespace)
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return "", fmt.Errorf("the namespace %q is not valid: %s", namespace, problems[0])
	}
	return namespace, nil
}

func (o Options) kubeVersion() (*common.KubeVersion, error) {
	v, err := version.ParseGeneric(cmp.Or(o.KubeVersion, OldestKubeVersion))
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes version is %q: expected one like 1.34 or v1.34.3", o.KubeVersion)
	}
	if v.LessThan(version.MustParseGeneric(OldestKubeVersion)) {
		return nil, fmt.Errorf("the Kubernetes version is %s: Muster needs %s or later", o.KubeVersion, OldestKubeVersion)
	}
	return common.ParseKubeVersion(v.String())
}

// Decode reads a stream of YAML documents, and leaves out the empty ones.
func Decode(data []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
	for {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// sortForApply confines Muster before it is given any right, and registers the
// webhooks after what answers them. Custom resources come last, so that a
// missing CRD leaves nothing else undone.
func sortForApply(objects []*unstructured.Unstructured) {
	order := []string{
		"Namespace", "PriorityClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
		"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding",
		"ConfigMap", "Service", "Deployment", "PodDisruptionBudget",
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	}
	rank := func(object *unstructured.Unstructured) int {
		if i := slices.Index(order, object.GetKind()); i >= 0 {
			return i
		}
		return len(order)
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return rank(a) - rank(b) })
}

func ownNamespace() *unstructured.Unstructured {
	namespace := &unstructured.Unstructured{}
	namespace.SetAPIVersion("v1")
	namespace.SetKind("Namespace")
	namespace.SetName(DefaultNamespace)
	namespace.SetLabels(map[string]string{
		"app.kubernetes.io/name":             "muster",
		"pod-security.kubernetes.io/enforce": "restricted",
	})
	return namespace
}

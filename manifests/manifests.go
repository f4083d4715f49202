// Package manifests holds the Helm chart, and renders it with Helm's engine.
// The kustomize base beside it is generated from the chart.
package manifests

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/util/version"
)

//go:generate sh -c "(echo '# Code generated from ../chart by go generate. DO NOT EDIT.' && go run ../cmd/muster manifests --kube-version 1.34.0) >kustomize/muster.yaml"

const (
	// DefaultNamespace is the one namespace that Write also creates. Deleting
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
	// APIVersions are those that the cluster serves, as in Helm's --api-versions.
	APIVersions []string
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

// applyOrder confines Muster before it is given any right, and registers the
// webhooks after what answers them. Custom resources come last, so that a
// missing CRD leaves nothing else undone.
var applyOrder = releaseutil.KindSortOrder{
	"Namespace", "PriorityClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding",
	"ConfigMap", "Service", "Deployment", "PodDisruptionBudget",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
}

const ownNamespace = `apiVersion: v1
kind: Namespace
metadata:
  name: ` + DefaultNamespace + `
  labels:
    app.kubernetes.io/name: muster
    pod-security.kubernetes.io/enforce: `

// Write prints the objects of an install as YAML, in the order to apply them, and returns
// what the operator should know about it. It prints nothing if the options are wrong.
func Write(w io.Writer, o Options) (notes string, err error) {
	r, err := newRelease(o)
	if err != nil {
		return "", err
	}
	files, err := engine.Render(r.chart, r.scope)
	if err != nil {
		return "", err
	}
	notesFile := r.chart.Name() + "/templates/NOTES.txt"
	notes, files[notesFile] = strings.TrimSpace(files[notesFile]), ""
	if r.namespace == DefaultNamespace {
		files["namespace.yaml"] = ownNamespace + "restricted"
		if hostNetwork, _ := r.scope.PathValue("Values.hostNetwork"); hostNetwork == true {
			files["namespace.yaml"] = ownNamespace + "privileged"
		}
	}
	// Hooks are for Helm to create at some event, and no part of an install.
	_, objects, err := releaseutil.SortManifests(files, nil, applyOrder)
	if err != nil {
		return "", err
	}
	for _, object := range objects {
		if _, err := fmt.Fprintf(w, "---\n%s\n", strings.TrimSpace(object.Content)); err != nil {
			return "", err
		}
	}
	return notes, nil
}

// NeedsCluster reports whether o leaves open what the bundled scheduler has to suit.
func NeedsCluster(o Options) (bool, error) {
	r, err := newRelease(o)
	if err != nil {
		return false, err
	}
	bundled, _ := r.scope.PathValue("Values.scheduler.bundled")
	tag, _ := r.scope.PathValue("Values.scheduler.image.tag")
	return bundled == true && (tag == nil || tag == "") && o.KubeVersion == "", nil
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

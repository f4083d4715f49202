package manifests

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/util/validation"
)

//go:embed all:chart
var embedded embed.FS

// DefaultValues is the chart's values.yaml, with its comments.
//
//go:embed chart/values.yaml
var DefaultValues string

func loadChart() (*chart.Chart, error) {
	var files []*archive.BufferedFile
	err := fs.WalkDir(embedded, "chart", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := embedded.ReadFile(name)
		files = append(files, &archive.BufferedFile{Name: strings.TrimPrefix(name, "chart/"), Data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	return loader.LoadFiles(files)
}

// release is the chart with one set of options, checked against its schema.
type release struct {
	chart     *chart.Chart
	namespace string
	// scope has Helm's built-in objects, such as Values and Release.
	scope common.Values
}

func newRelease(o Options) (*release, error) {
	kubeVersion, err := o.kubeVersion()
	if err != nil {
		return nil, err
	}
	overrides, err := o.overrides()
	if err != nil {
		return nil, err
	}
	r := &release{namespace: cmp.Or(o.Namespace, DefaultNamespace)}
	if problems := validation.IsDNS1123Label(r.namespace); len(problems) > 0 {
		return nil, fmt.Errorf("the namespace %q is not valid: %s", r.namespace, problems[0])
	}
	if r.chart, err = loadChart(); err != nil {
		return nil, err
	}
	options := common.ReleaseOptions{Name: r.chart.Name(), Namespace: r.namespace, IsInstall: true}
	r.scope, err = util.ToRenderValues(r.chart, overrides, options, &common.Capabilities{KubeVersion: *kubeVersion, APIVersions: o.APIVersions})
	return r, err
}

package manifests

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

//go:embed all:chart
var embedded embed.FS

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
	r := &release{}
	if r.namespace, err = o.namespace(); err != nil {
		return nil, err
	}
	if r.chart, err = loadChart(); err != nil {
		return nil, err
	}
	options := common.ReleaseOptions{Name: r.chart.Name(), Namespace: r.namespace, IsInstall: true}
	r.scope, err = util.ToRenderValues(r.chart, overrides, options, &common.Capabilities{KubeVersion: *kubeVersion})
	return r, err
}

func render(o Options) (objects []*unstructured.Unstructured, notes string, err error) {
	r, err := newRelease(o)
	if err != nil {
		return nil, "", err
	}
	files, err := engine.Render(r.chart, r.scope)
	if err != nil {
		return nil, "", err
	}
	if r.namespace == DefaultNamespace {
		objects = append(objects, ownNamespace())
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(name) == "NOTES.txt" {
			notes = strings.TrimSpace(files[name])
			continue
		}
		some, err := Decode([]byte(files[name]))
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w", name, err)
		}
		objects = append(objects, some...)
	}
	sortForApply(objects)
	return objects, notes, nil
}

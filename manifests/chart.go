package manifests

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:embed all:chart
var embedded embed.FS

// chart is the embedded chart, bound to one set of options.
type chart struct {
	templates *template.Template
	scope     scope
}

// scope is the part of Helm's built-in objects that the chart uses.
type scope struct {
	Values       values
	Release      struct{ Namespace string }
	Chart        struct{ AppVersion string }
	Capabilities struct{ KubeVersion kubeVersion }
	Files        chartFiles
}

type kubeVersion struct{ Version, Major, Minor string }

type chartFiles struct{}

// Get returns a file of the chart.
func (chartFiles) Get(name string) (string, error) {
	data, err := embedded.ReadFile(path.Join("chart", name))
	return string(data), err
}

// refusal is a template's call of fail. It is for the operator as it stands.
type refusal string

func (r refusal) Error() string { return string(r) }

func newChart(o Options) (*chart, error) {
	c := &chart{}
	v, err := o.kubeVersion()
	if err != nil {
		return nil, err
	}
	c.scope.Capabilities.KubeVersion = kubeVersion{
		Version: "v" + v.String(),
		Major:   strconv.Itoa(int(v.Major())),
		Minor:   strconv.Itoa(int(v.Minor())),
	}
	if c.scope.Release.Namespace, err = o.namespace(); err != nil {
		return nil, err
	}
	if c.scope.Values, err = o.values(); err != nil {
		return nil, err
	}
	if err := decodeChartFile("Chart.yaml", &c.scope.Chart); err != nil {
		return nil, err
	}
	c.templates, err = template.New("").Option("missingkey=zero").Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{
		"include": c.include,
		"fail":    func(why string) (string, error) { return "", refusal(why) },
		"toYaml": func(v any) (string, error) {
			data, err := yaml.Marshal(v)
			return strings.TrimSuffix(string(data), "\n"), err
		},
	}).ParseFS(embedded, "chart/templates/*")
	return c, err
}

func decodeChartFile(name string, into any) error {
	text, err := chartFiles{}.Get(name)
	if err != nil {
		return err
	}
	return yaml.Unmarshal([]byte(text), into)
}

func (c *chart) include(name string, dot any) (string, error) {
	var out strings.Builder
	err := c.templates.ExecuteTemplate(&out, name, dot)
	if why, ok := errors.AsType[refusal](err); ok {
		return "", why
	}
	return out.String(), err
}

func (c *chart) objects() ([]*unstructured.Unstructured, error) {
	files, err := fs.Glob(embedded, "chart/templates/*.yaml")
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	if c.scope.Release.Namespace == DefaultNamespace {
		objects = append(objects, ownNamespace())
	}
	for _, file := range files {
		text, err := c.include(path.Base(file), c.scope)
		if err != nil {
			return nil, err
		}
		some, err := Decode([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		objects = append(objects, some...)
	}
	sortForApply(objects)
	return objects, nil
}

func (c *chart) notes() (string, error) {
	text, err := c.include("NOTES.txt", c.scope)
	return strings.TrimSpace(text), err
}

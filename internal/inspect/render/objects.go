package render

import (
	"encoding/json"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/muster/muster/internal/inspect"
)

// APIVersion names the format of -o json and -o yaml. No API server serves it.
const APIVersion = "cli.muster.dev/v1"

// Objects hands items to one of kubectl's printers, as one List or each by itself.
func Objects[T *inspect.Gang | *inspect.Node | *inspect.Team](out io.Writer, printer printers.ResourcePrinter, kind string, items []T, asList bool) error {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("v1")
	list.SetKind("List")
	for _, item := range items {
		var object unstructured.Unstructured
		text, err := json.Marshal(item)
		if err == nil {
			err = kjson.Unmarshal(text, &object.Object)
		}
		if err != nil {
			return err
		}
		object.SetAPIVersion(APIVersion)
		object.SetKind(kind)
		list.Items = append(list.Items, object)
	}
	if asList {
		return printer.PrintObj(list, out)
	}
	for _, object := range list.Items {
		if err := printer.PrintObj(&object, out); err != nil {
			return err
		}
	}
	return nil
}

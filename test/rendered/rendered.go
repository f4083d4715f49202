// Package rendered gives tests the objects of an install.
package rendered

import (
	"bytes"
	"errors"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/muster/muster/manifests"
)

// Objects are those that muster manifests prints, in its order.
func Objects(o manifests.Options) ([]*unstructured.Unstructured, error) {
	var text bytes.Buffer
	if _, err := manifests.Write(&text, o); err != nil {
		return nil, err
	}
	return Decode(text.Bytes())
}

// Decode reads a stream of YAML documents, and leaves out the empty ones.
func Decode(data []byte) (objects []*unstructured.Unstructured, err error) {
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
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

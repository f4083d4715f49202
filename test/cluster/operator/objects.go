package operator

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Read gives the objects in some files.
func Read(files ...string) (objects []*unstructured.Unstructured, err error) {
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
			object := &unstructured.Unstructured{}
			if err := documents.Decode(object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			if object.GetKind() != "" {
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}

// HasCondition reports whether a condition of an object is true.
func HasCondition(object *unstructured.Unstructured, kind string) bool {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(c any) bool {
		fields, _ := c.(map[string]any)
		return fields["type"] == kind && fields["status"] == "True"
	})
}

// EditTemplates changes every pod template in an object's content, however deep it is.
func EditTemplates(content any, edit func(*corev1.PodTemplateSpec)) (err error) {
	switch content := content.(type) {
	case []any:
		for _, item := range content {
			err = errors.Join(err, EditTemplates(item, edit))
		}
	case map[string]any:
		if _, isTemplate, _ := unstructured.NestedFieldNoCopy(content, "spec", "containers"); !isTemplate {
			for _, field := range content {
				err = errors.Join(err, EditTemplates(field, edit))
			}
			return err
		}
		var template corev1.PodTemplateSpec
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &template); err != nil {
			return err
		}
		edit(&template)
		edited, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
		content["metadata"], content["spec"] = edited["metadata"], edited["spec"]
		return err
	}
	return err
}

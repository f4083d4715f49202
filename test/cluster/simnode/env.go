package simnode

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Env is the environment of a container.
type Env map[string]string

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces $(NAME) as Kubernetes does: $$ escapes, and an unknown name stays as it is.
func (e Env) Expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := e[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// Source reads the data of one object in the pod's namespace.
type Source func(name string) (map[string]string, error)

// Sources are the objects that an environment can refer to.
type Sources struct{ ConfigMap, Secret Source }

// Resolve gives the environment that a kubelet would start the container with.
// An error is what the kubelet would report as CreateContainerConfigError.
func Resolve(pod *corev1.Pod, container *corev1.Container, sources Sources) (Env, error) {
	env := Env{}
	for _, from := range container.EnvFrom {
		var data map[string]string
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = sources.ConfigMap.read(ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data, err = sources.Secret.read(ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = value
		}
	}
	for _, variable := range container.Env {
		var err error
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = env.Expand(variable.Value)
		case from.FieldRef != nil:
			env[variable.Name], err = field(pod, from.FieldRef.FieldPath)
		case from.ConfigMapKeyRef != nil:
			ref := from.ConfigMapKeyRef
			err = sources.ConfigMap.copyKey(env, variable.Name, "ConfigMap "+pod.Namespace, ref.Name, ref.Key, ref.Optional)
		case from.SecretKeyRef != nil:
			ref := from.SecretKeyRef
			err = sources.Secret.copyKey(env, variable.Name, "Secret "+pod.Namespace, ref.Name, ref.Key, ref.Optional)
		case from.ResourceFieldRef != nil:
			env[variable.Name] = resourceField(container, from.ResourceFieldRef)
		default:
			err = fmt.Errorf("variable %s: simulated nodes do not support its kind of valueFrom", variable.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return env, nil
}

func (s Source) read(name string, optional *bool) (map[string]string, error) {
	data, err := s(name)
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil, nil
	}
	return data, err
}

func (s Source) copyKey(env Env, variable, where, name, key string, optional *bool) error {
	data, err := s.read(name, optional)
	if value, ok := data[key]; ok {
		env[variable] = value
	} else if err == nil && !ptr.Deref(optional, false) {
		err = fmt.Errorf("couldn't find key %s in %s/%s", key, where, name)
	}
	return err
}

// field gives the empty string for a missing label or annotation, as a kubelet does.
func field(pod *corev1.Pod, path string) (string, error) {
	if key, ok := strings.CutPrefix(path, "metadata.annotations['"); ok {
		return pod.Annotations[strings.TrimSuffix(key, "']")], nil
	}
	if key, ok := strings.CutPrefix(path, "metadata.labels['"); ok {
		return pod.Labels[strings.TrimSuffix(key, "']")], nil
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs":
		return pod.Status.HostIP, nil
	case "status.podIP", "status.podIPs":
		return pod.Status.PodIP, nil
	}
	return "", fmt.Errorf("unsupported fieldPath: %s", path)
}

func resourceField(container *corev1.Container, ref *corev1.ResourceFieldSelector) string {
	list := container.Resources.Limits
	side, name, _ := strings.Cut(ref.Resource, ".")
	if side == "requests" {
		list = container.Resources.Requests
	}
	quantity, divisor := list[corev1.ResourceName(name)], ref.Divisor.MilliValue()
	if divisor == 0 {
		divisor = 1000
	}
	return fmt.Sprint((quantity.MilliValue() + divisor - 1) / divisor)
}

// sources reads each object once, so that one start sees one version of it.
func (k *Kubelet) sources(ctx context.Context, namespace string) Sources {
	return Sources{
		ConfigMap: remembered(func(name string) (map[string]string, error) {
			object, err := k.client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
			return object.Data, err
		}),
		Secret: remembered(func(name string) (map[string]string, error) {
			object, err := k.client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
			data := map[string]string{}
			for key, value := range object.Data {
				data[key] = string(value)
			}
			return data, err
		}),
	}
}

func remembered(source Source) Source {
	seen := map[string]map[string]string{}
	return func(name string) (map[string]string, error) {
		if data, ok := seen[name]; ok {
			return data, nil
		}
		data, err := source(name)
		if err == nil {
			seen[name] = data
		}
		return data, err
	}
}

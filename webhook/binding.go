package webhook

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
)

var errNoMember = errors.New("the pod is no member of a gang, or the Binding lacks its UID: Muster may bind only members")

// reviewBinding keeps Muster's token from binding any other pod. A Binding does not carry its pod, so
// no admission policy can tell at a fixed cost. The API server applies it only to the pod with its UID.
func (o Options) reviewBinding(ctx context.Context, request *admissionv1.AdmissionRequest) (Verdict, error) {
	if request.Kind.Kind != "Binding" {
		return Verdict{}, nil
	}
	binding := &corev1.Binding{}
	if err := decode(request.Object.Raw, binding); err != nil {
		return Verdict{}, err
	}
	if is, err := o.Cluster.IsMember(ctx, request.Namespace, binding.Name, binding.UID); !is {
		return Verdict{Refusal: errNoMember}, err
	}
	return Verdict{}, nil
}

package webhook

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/teams"
)

func (o Options) reviewTeams(_ context.Context, request *admissionv1.AdmissionRequest) (Verdict, error) {
	if request.Kind.Kind != "ConfigMap" || request.Name != teams.ConfigMap || request.Operation == admissionv1.Delete {
		return Verdict{}, nil
	}
	cm := &corev1.ConfigMap{}
	if err := decode(request.Object.Raw, cm); err != nil {
		return Verdict{}, err
	}
	return o.ValidateTeams(cm), nil
}

// ValidateTeams checks the ConfigMap that has the teams.
func (o Options) ValidateTeams(cm *corev1.ConfigMap) (v Verdict) {
	var config *teams.Config
	if config, v.Refusal = teams.FromConfigMap(cm.Data, o.Defaults.GPUResources); v.Refusal == nil && o.Shortfalls != nil {
		v.Warnings = o.Shortfalls(config)
	}
	return v
}

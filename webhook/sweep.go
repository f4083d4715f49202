package webhook

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/muster/muster/internal/workload"
)

func reviewSweep(_ context.Context, request *admissionv1.AdmissionRequest) (Verdict, error) {
	if !creates(request, batchv1.SchemeGroupVersion.WithKind("Job")) {
		return Verdict{}, nil
	}
	job, p := &batchv1.Job{}, patch{}
	err := decode(request.Object.Raw, job)
	if limit := workload.SweepLimit(job); limit != nil {
		p.add("/spec/backoffLimitPerIndex", *limit)
	}
	return Verdict{Patch: p}, err
}

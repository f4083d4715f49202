package workload

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/muster/muster/internal/gang"
)

func init() {
	register(&Kind{
		GroupVersionKind: batchv1.SchemeGroupVersion.WithKind("CronJob"), Resource: "cronjobs",
		Empty: func() Object { return &batchv1.CronJob{} },
		read:  readCronJob,
	})
}

func readCronJob(object Object) *Workload {
	cron := object.(*batchv1.CronJob)
	w := readJobSpec(&cron.ObjectMeta, &cron.Spec.JobTemplate.Spec)
	w.Nested, w.nestedPath, w.suffix = &cron.Spec.JobTemplate.ObjectMeta, "spec.jobTemplate.spec", "-00000000"
	checkJob := w.check
	w.check = func(f *Findings, spec *gang.Spec) {
		checkJob(f, spec)
		if !w.auto() && cmp.Or(cron.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent) == batchv1.AllowConcurrent {
			f.Note(Wrong, "%s: runs that overlap would mix in one named gang: write auto, or concurrencyPolicy: Forbid", gang.Label)
		}
	}
	return w
}

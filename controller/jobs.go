package controller

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/workload"
)

func (u *reconciliation) updateJobs(ctx context.Context, d lifecycle.Decision) error {
	patch := func(owners []*workload.Owner, build func(workload.Batch, *workload.Owner) workload.Patch) error {
		return each(owners, func(o *workload.Owner) error {
			return u.owners.patch(ctx, u.key.Namespace, o.OwnerRef, build(workload.KindOf(o.OwnerRef).Batch, o))
		})
	}
	return errors.Join(
		patch(d.Jobs.Conclude, func(b workload.Batch, o *workload.Owner) workload.Patch { return b.Conclude(o, d.Record, u.state.Now) }),
		patch(d.Jobs.Shield, workload.Batch.Shield),
		patch(d.Jobs.Suspend, func(b workload.Batch, o *workload.Owner) workload.Patch { return b.Suspend(o, u.key.Name) }),
		patch(d.Jobs.Resume, workload.Batch.Resume),
		patch(d.Jobs.Wake, func(b workload.Batch, o *workload.Owner) workload.Patch { return b.Wake(o.OwnerRef, d.Jobs.Token) }),
	)
}

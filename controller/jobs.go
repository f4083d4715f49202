package controller

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/workload"
)

func (u *reconciliation) updateJobs(ctx context.Context, a lifecycle.JobActions) error {
	patch := func(owners []*workload.Owner, build func(workload.Batch, *workload.Owner) workload.Patch) error {
		return each(owners, func(o *workload.Owner) error {
			return u.owners.patch(ctx, u.key.Namespace, o.OwnerRef, build(workload.KindOf(o.OwnerRef).Batch, o))
		})
	}
	return errors.Join(
		u.owners.conclude(ctx, u.key.Namespace, a.Conclude, u.state.Now),
		patch(a.RaiseLimit, workload.Batch.RaiseLimit),
		patch(a.Suspend, func(_ workload.Batch, o *workload.Owner) workload.Patch { return o.Suspend(u.key.Name) }),
		patch(a.Resume, func(_ workload.Batch, o *workload.Owner) workload.Patch { return o.Resume() }),
		patch(a.Wake, func(b workload.Batch, o *workload.Owner) workload.Patch { return b.Wake(o.OwnerRef, a.Token) }),
	)
}

func (o *owners) conclude(ctx context.Context, namespace string, conclusions []workload.Conclusion, now time.Time) error {
	return each(conclusions, func(c workload.Conclusion) error {
		return o.patch(ctx, namespace, c.Owner.OwnerRef, workload.KindOf(c.Owner.OwnerRef).Batch.Conclude(c, now))
	})
}

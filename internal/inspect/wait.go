package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// FailedError says that a gang has ended, and not well.
type FailedError struct {
	// Code is the culprit's exit code, or 1 if it has none.
	Code    int
	message string
}

func (e *FailedError) Error() string { return e.message }

// outcome is nil for a gang that has succeeded, or has yet to end.
func (g *Gang) outcome() error {
	switch g.Phase {
	case Deleted:
		return &FailedError{1, g.Metadata.Name + " was deleted"}
	case gang.Failed:
		e := &FailedError{1, fmt.Sprintf("%s failed: %s", g.Metadata.Name, g.Message)}
		if f := g.Failure; f != nil && f.Reason == g.Reason && f.ExitCode%256 > 0 {
			e.Code = int(f.ExitCode % 256)
		}
		return e
	}
	return nil
}

// Wait returns when a gang has ended or, if running is set, has started. The error is a FailedError if it has failed or was deleted.
func (s *Source) Wait(ctx context.Context, name string, running bool) error {
	if _, err := s.find(ctx, name, true); err != nil {
		return err
	}
	var last *Gang
	err := s.Watch(ctx, []string{name}, func(gangs []*Gang) error {
		if last = gangs[0]; last.Phase.Ended() || last.Phase == Deleted || running && last.Phase == gang.Running {
			return errGangEnded
		}
		return nil
	})
	switch {
	case errors.Is(err, errGangEnded):
		return last.outcome()
	case ctx.Err() != nil && last != nil:
		return fmt.Errorf("%w: %s is %s. %s", context.Cause(ctx), last.Metadata.Name, last.Phase, last.Message)
	}
	return err
}

// awaitNamesake is AwaitJob for the Job that a gang is named after, if there is one that has yet to finish and the reader may see it.
func (s *Source) awaitNamesake(ctx context.Context, name string) error {
	job, err := s.Client.BatchV1().Jobs(s.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ctx.Err()
	}
	// With a size it may make several gangs, and none of this name.
	if GangOf(job) != name || workload.Of(job).IsOperators() || gang.Declared(&job.Spec.Template.ObjectMeta, gang.KeySize) {
		return nil
	}
	return s.AwaitJob(ctx, job)
}

// AwaitJob returns once a Job's gang shows, and is not an earlier run of the same name, or once the Job has finished.
func (s *Source) AwaitJob(ctx context.Context, job *batchv1.Job) error {
	const quiet = 5 * time.Second
	began, noted := time.Now(), false
	err := wait.PollUntilContextCancel(ctx, settle, true, func(ctx context.Context) (bool, error) {
		gangs, err := s.Gangs(ctx, GangOf(job))
		if err != nil && !errors.Is(err, errNoGang) {
			return false, err
		} else if len(gangs) > 0 && !gangs[0].isEarlierThan(job.UID) {
			return true, nil
		}
		now, err := s.Client.BatchV1().Jobs(job.Namespace).Get(ctx, job.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && now.UID != job.UID {
			return false, &FailedError{1, "Job " + job.Name + " was deleted"}
		} else if err == nil && slices.ContainsFunc(now.Status.Conditions, workload.EndsJob) {
			return true, nil
		}
		if !noted && time.Since(began) > quiet {
			noted = true
			s.Note("The Job has no pods yet. If that lasts, `kubectl describe job` says why: often a quota.")
		}
		return false, nil
	})
	return cmp.Or(context.Cause(ctx), err)
}

func (g *Gang) isEarlierThan(owner types.UID) bool {
	i := slices.IndexFunc(g.Owners, func(o gang.OwnerRef) bool { return o.UID == owner })
	return i < 0 || g.Phase.Ended() && len(g.Owners) > 1
}

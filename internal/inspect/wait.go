package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster/internal/gang"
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

// AwaitOwner returns once the gang of a name is that of a Job which has just been created, and not an earlier run.
func (s *Source) AwaitOwner(ctx context.Context, name string, job types.UID) error {
	const quiet = 5 * time.Second
	began, noted := time.Now(), false
	return wait.PollUntilContextCancel(ctx, settle, true, func(ctx context.Context) (bool, error) {
		gangs, err := s.Gangs(ctx, name)
		if err != nil && !errors.Is(err, errNoGang) {
			return false, err
		}
		if !noted && time.Since(began) > quiet {
			noted = true
			s.Note("The Job has no pods yet. If that lasts, `kubectl describe job` says why: often a quota.")
		}
		return len(gangs) > 0 && !gangs[0].isEarlierThan(job), nil
	})
}

func (g *Gang) isEarlierThan(owner types.UID) bool {
	i := slices.IndexFunc(g.Owners, func(o gang.OwnerRef) bool { return o.UID == owner })
	return i < 0 || g.Phase.Ended() && len(g.Owners) > 1
}

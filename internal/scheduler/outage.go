package scheduler

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// kube-scheduler holds a pod's room from the bind call until its watch shows the pod bound or gone. If the pod is bound, deleted and
// made again under its name while that watch is down, it sees neither, and holds the room until it restarts. Only a bind call
// that fails gives the room back. So after an outage the call stays open for as long as the watch may be down. A Job reuses no name.

const (
	// reconnect is the minute that client-go may wait before it watches again, the minute before it then lists, and time for the list.
	reconnect  = 150 * time.Second
	outagePoll = 250 * time.Millisecond
)

var errBoundAndGone = errors.New("the pod was deleted just after Muster had bound it")

// outlastOutage is for a pod that has been bound. It returns at once unless there has just been an outage.
func (s *Scheduler) outlastOutage(ctx context.Context, pod types.UID) error {
	for wall := s.config.WallClock; wall.Since(s.config.LastOutage()) < reconnect && ctx.Err() == nil && !s.isClosed(); wall.Sleep(outagePoll) {
		if s.config.Cache.Pod(pod) == nil {
			return errBoundAndGone
		}
	}
	return nil
}

func (s *Scheduler) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/muster/muster/internal/gang"
)

const reopenDelay = time.Second

var errGangEnded = errors.New("the gang has ended")

// follower reads the log of each container of a gang from when it starts.
type follower struct {
	source  *Source
	request LogRequest
	readers *errgroup.Group
	// watchEnded is closed when the gang has ended.
	watchEnded chan struct{}
	// opened and phase belong to the watch.
	opened map[incarnation]bool
	phase  gang.Phase

	// mu keeps lines and notes whole.
	mu   sync.Mutex
	emit func(LogLine) error
	// attempt is that of the last line, or nil.
	attempt *int
}

// incarnation is one start of a pod's container.
type incarnation struct {
	pod      types.UID
	restarts int32
}

func (source logSource) incarnation() incarnation {
	return incarnation{source.pod.UID, source.status(source.options.Container).RestartCount}
}

// find gives a gang a moment to appear, if it is patient. Just after `kubectl apply` it has no pod yet.
func (s *Source) find(ctx context.Context, name string, patient bool) ([]*Gang, error) {
	if patient {
		if err := s.awaitNamesake(ctx, name); err != nil {
			return nil, err
		}
	}
	var gangs []*Gang
	tries := wait.Backoff{Duration: 250 * time.Millisecond, Steps: 20}
	err := retry.OnError(tries, func(err error) bool { return patient && errors.Is(err, errNoGang) }, func() (err error) {
		gangs, err = s.Gangs(ctx, name)
		return err
	})
	return gangs, err
}

// follow waits for a gang that has yet to start, stays with it through
// restarts, and returns its outcome when it has ended and its logs are read to their ends.
func (s *Source) follow(ctx context.Context, r LogRequest, emit func(LogLine) error) error {
	readers, ctx := errgroup.WithContext(ctx)
	f := &follower{source: s, request: r, readers: readers, watchEnded: make(chan struct{}), opened: map[incarnation]bool{}, emit: emit}
	var last *Gang
	readers.Go(func() error {
		defer close(f.watchEnded)
		err := s.Watch(ctx, []string{r.Gang}, func(gangs []*Gang) error { last = gangs[0]; return f.see(ctx, last) })
		if errors.Is(err, errGangEnded) {
			return nil
		}
		return err
	})
	if err := readers.Wait(); err != nil {
		return err
	}
	return last.outcome()
}

func (f *follower) see(ctx context.Context, g *Gang) error {
	if wanted := cmp.Or(len(f.request.Ranks), g.Size); wanted > f.request.MaxStreams {
		return fmt.Errorf("following %d ranks needs more than %d connections: choose some with --rank, or raise --max-log-requests", wanted, f.request.MaxStreams)
	}
	if g.Phase != f.phase && !g.Phase.Active() && !g.Phase.Ended() && g.Phase != Deleted {
		f.note(fmt.Sprintf("%s is %s. %s", g.Metadata.Name, g.Phase, g.Message))
	}
	f.phase = g.Phase
	// The record and the pods come by different watches, so the end can be seen before the last pod's start.
	if g.Phase.Ended() {
		if latest, err := f.source.Gangs(ctx, f.request.Gang); err == nil {
			g.Members = latest[0].Members
		}
	}
	for _, source := range f.request.sources(g) {
		if id := source.incarnation(); !f.opened[id] {
			f.opened[id] = true
			f.readers.Go(func() error { return f.read(ctx, source) })
		}
	}
	if g.Phase.Ended() || g.Phase == Deleted {
		return errGangEnded
	}
	return nil
}

// read opens a log again when it breaks off, as it does with the API server, the kubelet or a load balancer between them.
func (f *follower) read(ctx context.Context, source logSource) error {
	var heard time.Time
	for noted := false; ; noted = true {
		err := f.source.read(ctx, source, func(line LogLine) error {
			heard, noted = time.Now(), false
			return f.print(line)
		})
		if !errors.As(err, new(unreadLog)) || ctx.Err() != nil || apierrors.IsForbidden(err) {
			return err
		}
		if !noted {
			f.note("Lost the log of " + err.Error())
		}
		select {
		case <-f.watchEnded:
			return nil
		case <-time.After(reopenDelay):
		}
		if f.hasLeft(ctx, source) {
			return nil
		}
		if !heard.IsZero() {
			// The node's clock may differ from this one, so the time is relative. The last second's lines may come twice.
			source.options.TailLines, source.options.SinceSeconds = nil, new(int64(time.Since(heard)/time.Second)+1)
		}
	}
}

// hasLeft reports whether a log's container is known to be gone, or on its way out.
func (f *follower) hasLeft(ctx context.Context, source logSource) bool {
	pod, err := f.source.Client.CoreV1().Pods(source.pod.Namespace).Get(ctx, source.Pod, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	now := source
	now.pod = pod
	return pod.DeletionTimestamp != nil || now.incarnation() != source.incarnation()
}

func (f *follower) print(line LogLine) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := f.attempt; last != nil && *last != line.Attempt {
		if err := f.emit(LogLine{Marker: true, Attempt: line.Attempt}); err != nil {
			return err
		}
	}
	f.attempt = &line.Attempt
	return f.emit(line)
}

func (f *follower) note(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.source.Note(text)
}

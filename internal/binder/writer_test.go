package binder_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/test/fixture"
)

// api records Bindings. Answer, if set, decides what becomes of each.
type api struct {
	mu      sync.Mutex
	answer  func(*corev1.Binding) error
	written []string
	bound   map[string]string
	// latency delays each Binding, and reads fail until back.
	latency time.Duration
	back    time.Time
}

func (a *api) Bind(ctx context.Context, b *corev1.Binding, _ metav1.CreateOptions) error {
	select {
	case <-time.After(a.latency):
	case <-ctx.Done():
		return ctx.Err()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.answer != nil {
		if err := a.answer(b); err != nil {
			return err
		}
	}
	a.written = append(a.written, b.Name+" "+b.Target.Name+" "+b.Annotations["rank"])
	return nil
}

func (a *api) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.back) {
		return nil, errors.New("connection refused")
	}
	return fixture.Pod(name, 8, a.bound[name]), nil
}

func TestNoBindingIsRetriedAfterAnAbort(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		first, second := s.arrive(0), s.arrive(1)
		s.api.answer = func(*corev1.Binding) error { s.api.answer = nil; return errors.New("try again") }
		s.open()
		s.Abort(binder.ErrNotLeading)
		s.pass(time.Second)
		s.expectCall(first, binder.ErrNotLeading)
		if s.expectCall(second, binder.ErrNotLeading); len(s.api.written) > 0 {
			s.Errorf("written: %q", s.api.written)
		}
	})
}

func TestABindingWhoseReplyWasLostCounts(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		conflict := apierrors.NewConflict(corev1.Resource("pods"), "", nil)
		s.api.answer, s.api.bound = func(*corev1.Binding) error { return conflict }, map[string]string{"g-0": "n0", "g-1": "elsewhere"}
		first, second := s.arrive(0), s.arrive(1)
		s.open()
		s.expectCall(first, nil)
		s.pass(timeout / 2)
		s.expectCall(second, conflict)
	})
}

func TestAnAbortWaitsForABindingInFlight(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		s.api.latency = time.Second
		first, second := s.arrive(0), s.arrive(1)
		s.open()
		s.Abort(binder.ErrWithdrawn)
		s.expectCall(first, errWaits)
		s.expectCall(second, binder.ErrWithdrawn)
		s.pass(time.Second)
		s.expectCall(first, nil)
	})
}

func TestABindCallFailsOnlyIfThePodIsNotBound(t *testing.T) {
	lost := errors.New("unexpected EOF")
	for name, c := range map[string]struct {
		node  string
		abort bool
		want  error
	}{
		"bound, and then aborted":              {"n0", true, nil},
		"bound, and the retries are spent":     {"n0", false, nil},
		"not bound, and then aborted":          {"", true, binder.ErrWithdrawn},
		"not bound, and the retries are spent": {"", false, lost},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 2, nil, func(s *scene) {
				const outage = 6 * time.Second
				s.api.answer = func(*corev1.Binding) error { return lost }
				s.api.bound, s.api.back = map[string]string{"g-0": c.node}, time.Now().Add(outage)
				call := s.arrive(0)
				s.arrive(1)
				if s.open(); c.abort {
					s.Abort(binder.ErrWithdrawn)
				}
				s.pass(outage - time.Second)
				s.expectCall(call, errWaits)
				s.pass(2 * time.Second)
				s.expectCall(call, c.want)
				// The other member's retries must end within the test.
				s.pass(timeout)
			})
		})
	}
}

func TestABindCallEndsIfTheAPIServerNeverAnswers(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		s.api.latency, s.api.back = time.Hour, time.Now().Add(time.Hour)
		call := s.arrive(0)
		s.arrive(1)
		s.open()
		s.pass(3 * time.Minute)
		s.expectCall(call, binder.ErrTimedOut)
	})
}

package binder

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/cache"
)

// Bind holds kube-scheduler's bind call until the barrier opens, and then writes the pod's Binding.
// The lowest rank goes first, so that a gang whose binding is cut short has its master.
func (b *Binder) Bind(ctx context.Context, ref cache.PodRef, node string) error {
	p := b.pod(ref.UID)
	if p == nil {
		return ErrNoPlan
	}
	call, assembled, err := b.arrive(p, node)
	if err != nil {
		return err
	}
	if assembled {
		b.notify()
	}
	await := func(ready <-chan struct{}) error {
		select {
		case <-ready:
			return nil
		case <-b.aborted.Done():
			return context.Cause(b.aborted)
		case <-call:
			return ErrSuperseded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err = await(b.opened); err == nil && p != b.pods[0] {
		err = await(b.firstBound)
	}
	if err == nil {
		// From here on the gang is finished, whether or not the caller still listens.
		err = b.env.Writer.write(b.aborted, ref, node, p.annotations)
	}
	b.leave(p, call, err == nil)
	return err
}

// arrive puts a bind call at the barrier, in place of any earlier one: after a restart, kube-scheduler calls again.
func (b *Binder) arrive(p *pod, node string) (call chan struct{}, assembled bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.ended() || p.confirmed:
		return nil, false, ErrNoPlan
	case p.Node != node:
		return nil, false, ErrWrongNode
	}
	b.dismiss(p)
	p.call = make(chan struct{})
	b.waiting++
	if !p.arrived {
		p.arrived, b.progressed = true, b.env.Clock.Now()
		b.env.NoteCall()
	}
	return p.call, b.assemble(), nil
}

// assemble reports whether the gang has just come to be Assembled.
func (b *Binder) assemble() (assembled bool) {
	if assembled = b.state == Filtering && !b.early && b.waiting == len(b.pods); assembled {
		b.state, b.final = Assembled, true
	}
	return assembled
}

func (b *Binder) leave(p *pod, call chan struct{}, bound bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bound {
		b.noteBound(p)
	}
	if p.call == call {
		b.dismiss(p)
	}
}

// dismiss takes a member's bind call, if any, away from the barrier.
func (b *Binder) dismiss(p *pod) {
	if p.call == nil {
		return
	}
	close(p.call)
	p.call = nil
	if b.waiting--; b.state == Assembled {
		b.state = Filtering
	}
}

// Open lets the members of an assembled gang be bound, each with its annotations.
func (b *Binder) Open(annotations map[types.UID]map[string]string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state != Assembled {
		return
	}
	for _, p := range b.pods {
		p.annotations = annotations[p.Pod]
	}
	b.state, b.progressed = Binding, b.env.Clock.Now()
	close(b.opened)
}

// noteBound lets the other ranks follow the first.
func (b *Binder) noteBound(p *pod) {
	b.progressed = b.env.Clock.Now()
	select {
	case <-b.firstBound:
	default:
		if p == b.pods[0] {
			close(b.firstBound)
		}
	}
}

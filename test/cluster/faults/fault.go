package faults

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Rule says which API requests go wrong, and how.
type Rule struct {
	Match Request
	// Skip lets that many matching requests through first.
	Skip int
	// Times limits the requests that are struck. Zero is no limit.
	Times int
	// Every strikes only one matching request in so many.
	Every int

	// Delay comes before whatever else happens.
	Delay time.Duration
	// Hold keeps requests back until the fault is lifted. One whose caller has gone by then is dropped.
	Hold bool
	// Code is answered in place of the API server.
	Code int
	// LoseReply lets the request take effect, and then hangs up.
	LoseReply bool
	// Lag holds back the events of matching watches, also of those already open. It stands alone in its rule.
	Lag time.Duration
}

// Fault is a rule in force.
type Fault struct {
	rule    Rule
	matched int
	hits    atomic.Int64
	lifted  chan struct{}
	lift    func()
}

// Inject puts a rule in force. Where several match, the oldest that is due strikes.
func (p *Proxy) Inject(rule Rule) *Fault {
	f := &Fault{rule: rule, lifted: make(chan struct{})}
	f.lift = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = slices.DeleteFunc(p.faults, func(other *Fault) bool { return other == f })
		close(f.lifted)
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, f)
	return f
}

// Lift ends the fault. It may be called again.
func (f *Fault) Lift() { f.lift() }

// Hits counts the requests, or the pieces of a watch, that were struck.
func (f *Fault) Hits() int { return int(f.hits.Load()) }

func (p *Proxy) strike(r Request) *Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.faults {
		rule := f.rule
		if rule.Lag > 0 || !rule.Match.matches(r) || rule.Times > 0 && f.Hits() >= rule.Times {
			continue
		}
		f.matched++
		if turn := f.matched - rule.Skip - 1; turn >= 0 && turn%max(rule.Every, 1) == 0 {
			f.hits.Add(1)
			return f
		}
	}
	return nil
}

// wait reports whether the caller is still there after the rule's delay and hold.
func (f *Fault) wait(ctx context.Context) bool {
	select {
	case <-time.After(f.rule.Delay):
	case <-ctx.Done():
	}
	if f.rule.Hold {
		select {
		case <-f.lifted:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (p *Proxy) lag(watch Request) (longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.faults {
		if f.rule.Lag > 0 && f.rule.Match.matches(watch) {
			f.hits.Add(1)
			longest = max(longest, f.rule.Lag)
		}
	}
	return longest
}

// lagged delivers each piece of a stream, in order, no sooner than lag after
// it came. It reads ahead, so the delays of a burst do not add up.
func lagged(stream io.ReadCloser, lag func() time.Duration) io.ReadCloser {
	type piece struct {
		data []byte
		due  time.Time
		err  error
	}
	pieces := make(chan piece, 4096)
	go func() {
		defer close(pieces)
		buffer := make([]byte, 32<<10)
		for {
			n, err := stream.Read(buffer)
			pieces <- piece{slices.Clone(buffer[:n]), time.Now().Add(lag()), err}
			if err != nil {
				return
			}
		}
	}()
	out, in := io.Pipe()
	go func() {
		for piece := range pieces {
			time.Sleep(time.Until(piece.due))
			if _, err := in.Write(piece.data); err != nil || piece.err != nil {
				in.CloseWithError(piece.err)
				stream.Close()
			}
		}
	}()
	return struct {
		io.Reader
		io.Closer
	}{out, closerFunc(func() error { out.Close(); return stream.Close() })}
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

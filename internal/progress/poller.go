package progress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
)

const (
	pollTimeout = 2 * time.Second
	bodyLimit   = 64 << 10
	headerLimit = 16 << 10
)

// Poller has one goroutine a gang, so that a pod which hangs delays no other.
type Poller struct {
	client  *http.Client
	now     func() time.Time
	polled  func(gang.Key)
	watches *xsync.Map[gang.Key, *watch]
}

type watch struct {
	target lifecycle.Target
	stop   context.CancelFunc
	report atomic.Pointer[lifecycle.Report]
}

// NewPoller gives a poller that stamps reports with now, and calls polled after each.
func NewPoller(now func() time.Time, polled func(gang.Key)) *Poller {
	// No proxy and no redirect: a request goes to the pod's own address and nowhere else.
	client := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: headerLimit},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       pollTimeout,
	}
	return &Poller{client: client, now: now, polled: polled, watches: xsync.NewMap[gang.Key, *watch]()}
}

// Follow polls a target until ctx ends or the gang is given another. Nil stops the polling. Calls for one gang must not overlap.
func (p *Poller) Follow(ctx context.Context, key gang.Key, target *lifecycle.Target) {
	if w, ok := p.watches.Load(key); ok {
		if target != nil && w.target == *target {
			return
		}
		w.stop()
		p.watches.Delete(key)
	}
	if target != nil {
		ctx, stop := context.WithCancel(ctx)
		w := &watch{target: *target, stop: stop}
		p.watches.Store(key, w)
		go p.run(ctx, key, w)
	}
}

// Report is the latest of a gang, or nil.
func (p *Poller) Report(key gang.Key) *lifecycle.Report {
	if w, ok := p.watches.Load(key); ok {
		return w.report.Load()
	}
	return nil
}

func (p *Poller) run(ctx context.Context, key gang.Key, w *watch) {
	var last Reply
	first := true
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		report := &lifecycle.Report{At: p.now()}
		if reply, err := p.fetch(ctx, w.target); err != nil {
			report.Problem = err.Error()
		} else {
			last = reply
		}
		report.Text, report.Mark = last.Text, last.Mark
		// A new leader does not judge a gang by one failed poll.
		if report.Problem == "" || !first {
			w.report.Store(report)
			p.polled(key)
		}
		first = false
	}, w.target.Every)
}

func (p *Poller) fetch(ctx context.Context, target lifecycle.Target) (Reply, error) {
	ip, err := netip.ParseAddr(target.IP)
	if err != nil {
		return Reply{}, errors.New("the pod has no valid address")
	}
	address := netip.AddrPortFrom(ip, uint16(target.Probe.Port))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address.String()+target.Probe.Path, nil)
	if err != nil {
		return Reply{}, errors.New("the path is not valid")
	}
	// The client's errors may quote what the other side sent, so they are not passed on.
	response, err := p.client.Do(request)
	if err != nil {
		return Reply{}, fmt.Errorf("port %d gave no HTTP reply within %s", target.Probe.Port, pollTimeout)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Reply{}, fmt.Errorf("the reply had status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, bodyLimit+1))
	switch {
	case err != nil:
		return Reply{}, fmt.Errorf("the reply did not end within %s", pollTimeout)
	case len(body) > bodyLimit:
		return Reply{}, fmt.Errorf("the reply is longer than %d KiB", bodyLimit>>10)
	}
	return Parse(body)
}

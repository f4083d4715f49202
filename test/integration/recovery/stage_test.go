package recovery

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// mostActing keeps the control plane's queues, and so each wait, short.
const mostActing = 16

// stage runs scenarios side by side, although they share one Muster and one
// clock. It moves the clock or kills Muster only when every scenario has paused,
// and then only up to the first moment that one of them waits for. So each sees
// what it would see alone.
type stage struct {
	cluster             *cluster.Cluster
	kills, ownScheduler bool
	// pauses receives each scenario's pause, and nil when it ends.
	pauses chan *pause
	// turns holds a token for each scenario that acts.
	turns chan struct{}
	// offset is how far the clock has been moved. It changes only while all are paused.
	offset time.Duration

	mu   sync.Mutex
	seen map[transition]int
}

// pause is a scenario that waits for an offset of the clock.
type pause struct {
	until time.Duration
	// The stage closes down when that time has come and Muster is dead, the
	// scenario closes acted, and the stage closes up when Muster is back.
	down, acted, up chan struct{}
}

func (st *stage) play(t *testing.T, all scenarios) {
	st.pauses, st.seen = make(chan *pause), map[transition]int{}
	st.turns = make(chan struct{}, mostActing)
	// Not t.Parallel, whose limit would count those that have paused.
	go func() {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			st.turns <- struct{}{}
			go st.run(t, name, all[name])
		}
	}()
	var paused []*pause
	for acting := len(all); acting > 0; {
		if p := <-st.pauses; p != nil {
			paused = append(paused, p)
		}
		if acting--; acting == 0 && len(paused) > 0 {
			slices.SortFunc(paused, func(a, b *pause) int { return cmp.Compare(a.until, b.until) })
			for acting < len(paused) && paused[acting].until == paused[0].until {
				acting++
			}
			st.resume(t, paused[:acting])
			paused = paused[acting:]
		}
	}
	st.auditMetrics(t)
}

func (st *stage) run(t *testing.T, name string, scenario func(*scene)) {
	defer func() {
		<-st.turns
		st.pauses <- nil
	}()
	t.Run(name, func(t *testing.T) {
		s := newScene(t, st)
		scenario(s)
		s.audit()
	})
}

func (st *stage) resume(t *testing.T, due []*pause) {
	muster := st.cluster.Muster
	if st.kills {
		muster.Kill()
	}
	muster.Advance(due[0].until - st.offset)
	st.offset = due[0].until
	for _, p := range due {
		close(p.down)
	}
	for _, p := range due {
		<-p.acted
	}
	if err := muster.Start(t.Context()); err != nil {
		t.Error(err)
	}
	for _, p := range due {
		close(p.up)
	}
}

func (st *stage) pause(d time.Duration, act func()) {
	p := &pause{until: st.offset + d, down: make(chan struct{}), acted: make(chan struct{}), up: make(chan struct{})}
	<-st.turns
	st.pauses <- p
	<-p.down
	// Deferred, so that an act which fails its test does not leave the others waiting.
	defer func() {
		close(p.acted)
		<-p.up
		st.turns <- struct{}{}
	}()
	act()
}

// auditMetrics checks that every transition that a scenario saw was counted.
func (st *stage) auditMetrics(t *testing.T) {
	metrics, err := st.cluster.Muster.Replicas[0].Metrics(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for step, seen := range st.seen {
		if counted := metrics.Sum("muster_transitions_total", "phase", string(step.phase), "reason", string(step.reason)); counted < float64(seen) {
			t.Errorf("gangs became %v %d times, but muster_transitions_total counts %v", step, seen, counted)
		}
	}
}

// scene is one scenario's part of the stage.
type scene struct {
	*clustertest.Scope
	stage *stage
	past  *history
	// eventsAreGone is set by a scenario that deletes its namespace.
	eventsAreGone bool
}

func newScene(t *testing.T, st *stage) *scene {
	scope := clustertest.NewScope(t, st.cluster)
	return &scene{Scope: scope, stage: st, past: watch(scope)}
}

// unwatched does something while Muster is dead, if this run kills it. Nothing can be admitted meanwhile.
func (s *scene) unwatched(act func()) {
	if s.stage.kills {
		s.stage.pause(0, act)
	} else {
		act()
	}
}

// interrupt kills Muster and starts it again, if this run does that.
func (s *scene) interrupt() { s.unwatched(func() {}) }

// advance lets time pass, with Muster dead at the end of it if this run kills it.
func (s *scene) advance(d time.Duration) { s.stage.pause(d, func() {}) }

package lifecycle

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

func edge(from, to gang.Phase) string { return string(from + " --> " + to) }

func tabled() sets.Set[string] {
	edges := sets.New[string]()
	for from, next := range transitions {
		for _, to := range next {
			edges.Insert(edge(from, to))
		}
	}
	return edges
}

func TestTheDiagramIsTheTable(t *testing.T) {
	page, err := os.ReadFile("../../docs/design.md")
	if err != nil {
		t.Fatal(err)
	}
	_, diagram, _ := strings.Cut(string(page), "## Phases\n\n```mermaid")
	diagram, _, _ = strings.Cut(diagram, "```")
	groups := map[string]string{}
	for _, group := range regexp.MustCompile(`state (\w+) \{([^}]*)\}`).FindAllStringSubmatch(diagram, -1) {
		groups[group[1]] = group[2]
	}
	drawn := sets.New[string]()
	for _, arrow := range regexp.MustCompile(`(\w+) --> (\w+)`).FindAllStringSubmatch(diagram, -1) {
		for _, from := range gang.Phases() {
			if arrow[1] == string(from) || strings.Contains(groups[arrow[1]], string(from)) {
				drawn.Insert(edge(from, gang.Phase(arrow[2])))
			}
		}
	}
	if diff := cmp.Diff(sets.List(tabled()), sets.List(drawn)); diff != "" {
		t.Errorf("docs/design.md (-table +diagram):\n%s", diff)
	}
}

// TestRandomLivesTakeEveryTransition would panic on one that the table lacks.
func TestRandomLivesTakeEveryTransition(t *testing.T) {
	untaken := tabled()
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		kinds, policies := []string{"Job", "StatefulSet"}, []keys{nil, {"on-failure": "replace"}, {"min-size": "1"}, {"max-runtime": "10m"}}
		w := newWorld(t, kinds[random.IntN(len(kinds))], 2, policies[random.IntN(len(policies))])
		for range 25 {
			before := w.Record
			w.Decision = Decide(settings, &w.State)
			if w.Record = w.Decision.Record; before != nil && w.Record != nil && before.State.Run == w.Record.State.Run {
				untaken.Delete(edge(before.Phase, w.Record.Phase))
			}
			for range 1 + random.IntN(3) {
				w.stir(random)
			}
		}
	}
	if untaken.Len() > 0 {
		t.Errorf("the table has transitions that no rule made: %q", sets.List(untaken))
	}
}

// stir makes one thing happen to the gang, more often than not the next step towards running.
func (w *world) stir(random *rand.Rand) {
	index := random.IntN(2)
	exists := func(m *member.Member) bool { return m.Index == index }
	switch event := random.IntN(24); {
	case event == 0:
		w.owner.Outcome = []gang.Phase{gang.Succeeded, gang.Failed}[random.IntN(2)]
	case event == 1:
		w.Members = slices.DeleteFunc(w.Members, exists)
	case event == 2:
		w.create(index)
	case event == 3:
		w.Plan, w.Wait = nil, &queue.Wait{Reason: gang.ReasonNoRoom}
	case event <= 6:
		w.Now = w.Now.Add(time.Duration(random.IntN(6)) * time.Minute)
	case event <= 8:
		w.recreate()
	case event <= 11 && slices.ContainsFunc(w.Members, exists) && w.pod(index).Bound():
		if random.IntN(2) == 0 {
			w.fault(index, gang.ReasonMemberFailed)
		} else {
			w.finish(index)
		}
	default:
		w.advance()
	}
}

// advance plays the scheduler, the binder or the kubelet for one step.
func (w *world) advance() {
	want := w.Decision.Usage.Want
	switch {
	case w.Decision.Bindings != nil && w.Plan != nil && !slices.ContainsFunc(w.Plan.Assignments, w.lacksPod):
		w.bind(len(w.Plan.Assignments))
	case want != nil && w.Decision.Bindings == nil && !slices.ContainsFunc(want.Assignments, w.lacksPod):
		w.plan(nil)
	default:
		for _, m := range w.Members {
			m.Started = m.Bound()
		}
	}
}

func (w *world) lacksPod(a place.Assignment) bool {
	return !slices.ContainsFunc(w.Members, func(m *member.Member) bool { return m.UID == a.Pod })
}

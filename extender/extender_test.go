package extender

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/muster/muster/internal/scheduler"
)

const (
	plainPod  = `{"metadata":{"name":"p","uid":"u"}}`
	memberPod = `{"metadata":{"name":"p","uid":"u","labels":{"muster.dev/gang":"g"},"annotations":{"status.muster.dev/gang":"g"}}}`
)

// With nothing planned, these are the calls and what each reply must contain.
var calls = []struct {
	name, verb, body string
	code             int
	reply            string
}{
	{"another pod passes", "filter", `{"Pod":` + plainPod + `,"NodeNames":["a","b"]}`, 200, `"NodeNames":["a","b"]`},
	{"a member does not", "filter", `{"Pod":` + memberPod + `,"NodeNames":["a"]}`, 200, `"NodeNames":[],"FailedNodes":null,"FailedAndUnresolvableNodes":{"a":"` + reasonUnplanned + `"},"Error":""`},
	{"another pod may preempt", "preempt", `{"Pod":` + plainPod + `,"NodeNameToMetaVictims":{"a":{"Pods":[{"UID":"v"}]}}}`, 200, `"UID":"v"`},
	{"a member may not", "preempt", `{"Pod":` + memberPod + `,"NodeNameToMetaVictims":{"a":{"Pods":[{"UID":"v"}]}}}`, 200, `{"NodeNameToMetaVictims":{}}`},
	{"nothing is bound", "bind", `{"PodName":"p","PodNamespace":"n","PodUID":"u","Node":"a"}`, 200, "Muster"},
	{"no JSON", "filter", `{"Pod":`, 400, "reading the request"},
	{"no pod", "filter", `{"NodeNames":["a"]}`, 400, "needs Pod"},
	{"whole nodes", "filter", `{"Pod":` + plainPod + `,"Nodes":{"items":[]}}`, 400, "nodeCacheCapable"},
	{"names that are none", "filter", `{"Pod":` + plainPod + `,"NodeNames":[1]}`, 400, "reading the request"},
	{"null", "preempt", `null`, 400, "needs Pod"},
	{"no node", "bind", `{"PodName":"p"}`, 400, "needs PodName"},
	{"no node is preferred", "prioritize", `{"Pod":` + plainPod + `,"NodeNames":["a","b"]}`, 200, `[]`},
	{"no such verb", "score", `{}`, 404, ""},
}

// newHandler is that of a follower that knows no leader.
func newHandler() http.Handler {
	return (&Extender{Scheduler: func() *scheduler.Scheduler { return nil }}).Handler()
}

func post(handler http.Handler, verb string, body []byte) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/v1/"+verb, bytes.NewReader(body)))
	return reply
}

func TestCalls(t *testing.T) {
	for _, c := range calls {
		if got := post(newHandler(), c.verb, []byte(c.body)); got.Code != c.code || !strings.Contains(got.Body.String(), c.reply) {
			t.Errorf("%s: got %d %s; want %d with %s", c.name, got.Code, got.Body, c.code, c.reply)
		}
	}
}

func TestAnOversizedRequest(t *testing.T) {
	if got := post(newHandler(), "filter", make([]byte, MaxRequestBytes+1)); got.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d %s", got.Code, got.Body)
	}
}

func FuzzVerbs(f *testing.F) {
	for _, c := range calls {
		f.Add([]byte(c.body))
	}
	handler := newHandler()
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, verb := range []string{"filter", "prioritize", "preempt", "bind"} {
			got := post(handler, verb, body)
			if answered := got.Code == http.StatusOK && json.Valid(got.Body.Bytes()); !answered && got.Code != http.StatusBadRequest {
				t.Errorf("%s: got %d %s", verb, got.Code, got.Body)
			}
		}
	})
}

func TestScores(t *testing.T) {
	for name, c := range map[string]struct {
		fullness []float64
		want     string
	}{
		"the fullest wins, and the others follow": {[]float64{0.5, 0, 0.875}, "[{c 3} {a 10}]"},
		"a tie goes to the first name":            {[]float64{0, 0, 0}, "[{a 10}]"},
		"an empty node is no rival":               {[]float64{0.125, 0, 0}, "[{c 10}]"},
	} {
		if got := fmt.Sprint(scores([]string{"c", "b", "a"}, c.fullness)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

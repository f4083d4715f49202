package faults

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
)

// proxied puts a proxy before a server that counts its requests, and answers each with one line.
func proxied(t *testing.T) (proxy *Proxy, client *http.Client, served *atomic.Int32) {
	served = &atomic.Int32{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, served.Add(1)) }))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	proxy, err := NewProxy(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}, server.TLS.Certificates[0])
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	return proxy, server.Client(), served
}

func TestRulesStrikeWhatTheyMatch(t *testing.T) {
	const lost = 0
	binding := Request{Verb: Write, Resource: "pods/binding", Namespace: "a", Name: "p"}
	for name, tc := range map[string]struct {
		rule   Rule
		codes  []int
		served int32
	}{
		"a code":              {Rule{Match: binding, Code: 500}, []int{500, 500, 500, 500}, 0},
		"after some, a few":   {Rule{Match: binding, Code: 409, Skip: 1, Times: 2}, []int{200, 409, 409, 200}, 2},
		"every other":         {Rule{Code: 429, Every: 2}, []int{429, 200, 429, 200}, 2},
		"a lost reply":        {Rule{LoseReply: true, Times: 1}, []int{lost, 200, 200, 200}, 4},
		"another namespace":   {Rule{Match: Request{Namespace: "b"}, Code: 500}, []int{200, 200, 200, 200}, 4},
		"the parent resource": {Rule{Match: Request{Resource: "pods"}, Code: 500}, []int{200, 200, 200, 200}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			proxy, client, served := proxied(t)
			proxy.Inject(tc.rule)
			codes := make([]int, len(tc.codes))
			for i := range codes {
				if response, err := client.Post(proxy.URL+"/api/v1/namespaces/a/pods/p/binding", "", nil); err == nil {
					codes[i] = response.StatusCode
					response.Body.Close()
				}
			}
			if diff := cmp.Diff(tc.codes, codes); diff != "" || served.Load() != tc.served {
				t.Errorf("%d requests took effect, want %d\n%s", served.Load(), tc.served, diff)
			}
		})
	}
}

func TestWatchLags(t *testing.T) {
	const lag = 200 * time.Millisecond
	proxy, client, _ := proxied(t)
	proxy.Inject(Rule{Match: Request{Resource: "pods"}, Lag: lag})
	started := time.Now()
	response, err := client.Get(proxy.URL + "/api/v1/pods?watch=true")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != "1\n" || time.Since(started) < lag {
		t.Errorf("got %q, %v after %s", line, err, time.Since(started))
	}
}

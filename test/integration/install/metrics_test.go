package install

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/manifests"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/rendered"
)

func TestMetricsNeedATokenWithTheShippedRole(t *testing.T) {
	s := clustertest.Serial(t)
	_, replica := roles(s)
	plain := replica.Args
	defer func() {
		replica.Kill()
		replica.Args = plain
	}()
	replica.Args = slices.DeleteFunc(slices.Clone(plain), func(arg string) bool { return arg == "--metrics-secure=false" })
	s.Must(replica.Restart(t.Context()))
	s.Create(
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "prometheus"}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "muster-metrics-reader"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: "prometheus"}},
		})

	// As the ServiceMonitor does, it verifies Muster by ca.crt.
	scrape := func(token, want string) error {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Replace(replica.MetricsURL, "http", "https", 1)+"/metrics", nil))
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		reply, err := send(&tls.Config{RootCAs: s.Muster.ClientTLS.RootCAs}, request)
		if err != nil {
			reply = []byte(err.Error())
		}
		if !strings.Contains(string(reply), want) {
			return fmt.Errorf("got %.200s, want %s", reply, want)
		}
		return nil
	}
	tokenOf := func(account string) string {
		return must(s.ServiceAccount(t.Context(), s.Namespace, account)).BearerToken
	}
	s.Eventually(func() error { return scrape(tokenOf("prometheus"), "muster_build_info") })
	s.Must(scrape(tokenOf("default"), "403 Forbidden"))
	s.Must(scrape("", "401 Unauthorized"))
	if scrape("no-token", "muster_build_info") == nil {
		t.Error("a made-up token was served")
	}
}

// shippedQueries are the expressions of the alert rules and of the dashboard, as the chart renders them.
func shippedQueries(t *testing.T) (queries []string) {
	var shipped struct {
		Spec struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	for _, object := range must(rendered.Objects(manifests.Options{Set: []string{"monitoring.alerts=true,monitoring.dashboard=true"}})) {
		if object.GetKind() == "PrometheusRule" {
			must(0, json.Unmarshal(must(object.MarshalJSON()), &shipped))
		} else if dashboard, found, _ := unstructured.NestedString(object.Object, "data", "muster.json"); found {
			must(0, json.Unmarshal([]byte(dashboard), &shipped))
		}
	}
	if len(shipped.Spec.Groups) == 0 || len(shipped.Panels) == 0 {
		t.Fatalf("the chart has %d groups of rules and %d panels", len(shipped.Spec.Groups), len(shipped.Panels))
	}
	for _, group := range shipped.Spec.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	for _, panel := range shipped.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

var (
	selector = regexp.MustCompile(`\b((?:muster|process|go)_\w+)(?:\{(.*?)\})?`)
	matcher  = regexp.MustCompile(`(\w+)(!?=)"(.*?)"`)
	grouping = regexp.MustCompile(`by \((.*?)\)`)
)

// answers reports whether each selector of a query finds a series, with the labels that the query groups by.
func answers(metrics cluster.Metrics, query string) error {
	selectors := selector.FindAllStringSubmatch(query, -1)
	if len(selectors) == 0 {
		return fmt.Errorf("%s uses no metric of Muster", query)
	}
	for _, selected := range selectors {
		if !slices.ContainsFunc(metrics, func(sample *model.Sample) bool {
			ok := string(sample.Metric[model.MetricNameLabel]) == selected[1]
			for _, m := range matcher.FindAllStringSubmatch(selected[2], -1) {
				value, has := sample.Metric[model.LabelName(m[1])]
				ok = ok && has && (m[2] == "!=" || string(value) == m[3])
			}
			for _, by := range grouping.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(by[1], ", ") {
					ok = ok && sample.Metric[model.LabelName(label)] != ""
				}
			}
			return ok
		}) {
			return fmt.Errorf("nothing is served for %s in %s", selected[0], query)
		}
	}
	return nil
}

// An alert on a counter's increase misses the first event unless the series exists at zero,
// so the values of labels count too.
func TestEveryMetricOfTheAlertsAndTheDashboardIsServed(t *testing.T) {
	s := clustertest.Parallel(t)
	s.AddNodes(s.Node("n").Nodes(2)...)
	runGang(s, "train")
	s.Create(s.Gang("team").GPUs(1).Job(1))
	var metrics cluster.Metrics
	queries := append(shippedQueries(t), "process_resident_memory_bytes", "go_goroutines")
	s.Eventually(func() (err error) {
		metrics = nil
		for _, replica := range s.Muster.Replicas {
			metrics = append(metrics, must(replica.Metrics(t.Context()))...)
		}
		for _, query := range queries {
			err = errors.Join(err, answers(metrics, query))
		}
		return err
	})
	for _, wrong := range []string{"muster_gang", `muster_gangs{phase="Resting"}`, "sum by (stage) (muster_gangs)"} {
		if answers(metrics, wrong) == nil {
			t.Errorf("%s passes the check", wrong)
		}
	}
}

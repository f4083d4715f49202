package offline_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	xunicode "golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/offline"
	"github.com/muster/muster/webhook"
)

func job(name, gang, keys string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: %s}
      annotations: {%s} # é
    spec:
      restartPolicy: Never
      containers:
      - name: main
        args:
        - |
          ---
`, name, gang, keys)
}

func check(t *testing.T, text string) []offline.Result {
	t.Helper()
	documents, err := offline.Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return offline.Check(webhook.DefaultOptions(), "default", documents)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	a, b := job("a", "auto", ""), job("b", "auto", "")
	asJSON := func(text string) string {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	plain, items := a+"---\n"+b, asJSON(a)+","+asJSON(b)
	utf16, _ := xunicode.UTF16(xunicode.LittleEndian, xunicode.UseBOM).NewEncoder().String(plain)
	var tabbed bytes.Buffer
	if err := json.Indent(&tabbed, []byte(`{"apiVersion":"v1","kind":"List","items":[`+items+`]}`), "", "\t"); err != nil {
		t.Fatal(err)
	}
	pods := func(text string) (list []string) {
		for _, r := range check(t, text) {
			pod, _ := yaml.JSONToYAML(r.Pod)
			list = append(list, fmt.Sprint(r.Name, r.Verdict, r.Warnings, string(pod)))
		}
		return list
	}
	want := pods(plain)
	if len(want) != 2 || !strings.Contains(want[1], "PET_NNODES") {
		t.Fatalf("the plain file gives %q", want)
	}
	for name, text := range map[string]string{
		"CRLF":                 strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(plain, "\n", "\r"),
		"a BOM":                "\ufeff" + plain,
		"UTF-16":               utf16,
		"empty documents":      "# head\n---\n---\n# Source: a\n" + a + "--- # next\n" + b + "...\n---\n",
		"a List with tabs":     tabbed.String(),
		"a List in YAML":       "apiVersion: v1\nkind: List\nitems:\n- " + asJSON(a) + "\n- " + asJSON(b),
		"a JobList":            `{"apiVersion":"batch/v1","kind":"JobList","items":[` + strings.ReplaceAll(items, `"apiVersion":"batch/v1","kind":"Job",`, "") + `]}`,
		"JSON with escapes":    strings.ReplaceAll(tabbed.String(), "/", `\/`),
		"an array":             "[" + items + "]",
		"JSON values in a row": "\ufeff" + asJSON(a) + "\n" + asJSON(b),
		"JSON between dashes":  asJSON(a) + "\n---\n" + asJSON(b),
		"anchors and merges":   "apiVersion: v1\nkind: List\nitems:\n- &a " + asJSON(a) + "\n- {<<: *a, metadata: {name: b}}",
	} {
		if diff := cmp.Diff(want, pods(text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	good := job("a", "auto", "")
	for text, want := range map[string]string{
		good + "---\n" + job("b", "auto", "muster.dev/size: 2"): `stdin: line 30: labels and annotations are text: write muster.dev/size: "2"`,
		good + "kind: Job\n":                      `stdin: line 19: "kind" is already set on line 2`,
		good + "---\nmetadata: {}\n":              "stdin: line 20: the object needs both apiVersion and kind",
		good + "---\na: b\n\tc: d\n":              "stdin: the document from line 20: error converting YAML to JSON: yaml: line 2: found a tab",
		"{\n\"kind\": \"Job\"\n\"a\": 1}":         "after object key:value pair",
		"```yaml\n" + good + "```\n":              "cannot start any token",
		"\ufeff" + good + "\ufeff---\n" + good:    "stdin: the document from line 1",
		"just words":                              "stdin: line 1: expected a Kubernetes object",
		"a: b\nc: caf\xe9\n":                      "stdin: encoding: invalid UTF-8",
		"apiVersion: v1\nkind: List\nitems: [{}]": "item 1: the object needs both",
		"a: &a [*a]":                              "contains itself",
	} {
		if _, err := offline.ReadPaths([]string{"-"}, strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const roles = `muster.dev/roles: "ps=2,worker=2"`
	ps, workers := job("ps", "g", roles+", muster.dev/role: ps"), job("w", "g", roles)
	replicas := func(role string, count int) string {
		return fmt.Sprintf(`{replicas: %d, template: {spec: {containers: [{name: pytorch}]}, metadata: {labels: {muster.dev/gang: g},
  annotations: {muster.dev/roles: "master=1,worker=3", muster.dev/role: %s}}}}`, count, role)
	}
	operated := "{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: p}, spec: {pytorchReplicaSpecs: {Master: " +
		replicas("master", 1) + ", Worker: " + replicas("worker", 3) + "}}}"
	for name, c := range map[string]struct{ text, want string }{
		"roles in one object":    {operated, "admitted [] []"},
		"a whole gang":           {ps + "---\n" + workers, "admitted [] []"},
		"a role missing":         {ps, "admitted [] [the gang g has 2 worker pods, and these files make 0]"},
		"keys that clash":        {ps + "---\n" + job("w", "g", roles+", muster.dev/ttl: 1h"), "invalid [the gang will be Invalid: muster.dev/ttl is 1h0m0s here, but unset in Job ps (f:1)]"},
		"ranks that do":          {job("a", "g", "") + "---\n" + job("b", "g", ""), "invalid [the gang will be Invalid: Job a (f:1) also has worker 0"},
		"two mistakes":           {job("a", "auto", "muster.dev/ttl: x, muster.dev/cleanup: x"), `refused [muster.dev/cleanup: "x" is not one of running, all, none, on-success, on-failure muster.dev/ttl:`},
		"a wrong type":           {strings.Replace(workers, "parallelism: 2", "parallelism: two", 1), "refused [spec.parallelism: expected int32, found string]"},
		"a misspelt field":       {strings.Replace(job("a", "auto", ""), "args:", "argz:", 1), `admitted [] [unknown field "spec.template.spec.containers[0].argz"]`},
		"a misspelt kind":        {strings.Replace(workers, "kind: Job", "kind: job", 1), `refused [there is no kind "job" in apiVersion "batch/v1"`},
		"a version that is gone": {strings.Replace(workers, "batch/v1\nkind: Job", "batch/v1beta1\nkind: CronJob", 1), "refused [there is no kind"},
		"a custom kind":          {strings.Replace(workers, "batch/v1", "batch.volcano.sh/v1", 1), "ignored [] [batch.volcano.sh/v1 Job cannot be checked here"},
		"teams":                  {"{apiVersion: v1, kind: ConfigMap, metadata: {name: muster-teams}, data: {teams.yaml: 'minRuntime: 1h'}}", "admitted [] []"},
		"wrong teams":            {"{apiVersion: v1, kind: ConfigMap, metadata: {name: muster-teams}, data: {teams.yaml: 'minRuntime: x'}}", "refused [minRuntime: "},
		"another kind":           {"{apiVersion: v1, kind: Service, metadata: {name: s}}", "ignored [] []"},
		"no label":               {strings.Replace(job("a", "auto", ""), "muster.dev/gang", "app", 1), "ignored [] []"},
		"the file's own namespace": {
			"{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: baseline}}}\n---\n" + job("a", "auto", `muster.dev/host-ports: "1"`),
			"namespace default enforces the Pod Security level baseline"},
	} {
		results := check(t, c.text)
		last := results[len(results)-1]
		if got := fmt.Sprint(last.Verdict, " ", last.Problems, last.Warnings); !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		if err := (offline.Report{Results: results}).Refusals(); (err != nil) != (strings.HasPrefix(c.want, "refused") || strings.HasPrefix(c.want, "invalid")) {
			t.Errorf("%s: the exit error is %v", name, err)
		}
	}
}

func TestTheOutputIsPodsUnderComments(t *testing.T) {
	results := check(t, job(`"a\nkind: X\e[2J"`, "auto", "muster.dev/size: x")+"---\n"+job("b", "auto", "")+"---\n"+job("c", "auto", ""))
	var out bytes.Buffer
	if err := (offline.Report{Results: results}).WriteText(&out); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); !strings.HasPrefix(text, "# Job a kind: X [2J (f:1): refused\n# error: muster.dev/size") {
		t.Errorf("got:\n%s", text)
	}
	documents, err := offline.Read("out", &out)
	if err != nil || len(documents) != 2 {
		t.Fatalf("%d documents, error %v", len(documents), err)
	}
	var pod corev1.Pod
	if err := json.Unmarshal(documents[1].JSON, &pod); err != nil || pod.Spec.SchedulerName != "muster" || pod.Spec.Hostname != "c-0" {
		t.Errorf("got %+v, error %v", pod, err)
	}
}

func TestReadPaths(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.YML": job("a", "auto", ""), "train.py": "not: [yaml", "empty.json": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	documents, err := offline.ReadPaths([]string{dir, "-"}, strings.NewReader(job("b", "auto", "")))
	if err != nil || len(documents) != 2 || documents[1].File != "stdin" {
		t.Errorf("%d documents, error %v", len(documents), err)
	}
	for name, want := range map[string]string{"empty.json": "no objects in", "missing.yaml": "missing.yaml: no such file"} {
		if _, err := offline.ReadPaths([]string{filepath.Join(dir, name)}, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestExamplesPassWithoutAWarning(t *testing.T) {
	files, err := filepath.Glob("../../examples/*/*.yaml")
	if err != nil || len(files) < 20 {
		t.Fatalf("%d examples, error %v", len(files), err)
	}
	// The demo's simulated GPUs need no shared memory, so it is warned about.
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.Contains(file, "allreduce") }) {
		documents, err := offline.ReadPaths([]string{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range offline.Check(webhook.DefaultOptions(), "default", documents) {
			// Only a cluster makes the pods of another controller, and a TrainJob's template is in its runtime.
			if r.Kind != "ReplicationController" && r.Kind != "TrainJob" && (r.Verdict != offline.Admitted || len(r.Warnings) > 0) {
				t.Errorf("%s: %s is %s: %q %q", file, r.Name, r.Verdict, r.Problems, r.Warnings)
			}
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(job("a", "auto", `muster.dev/size: "2"`) + "---\n" + job("b", "a", ""))
	f.Add(`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"muster.dev/gang":"g","muster.dev/size":"1"}},"spec":{"containers":[{}]}}]}`)
	f.Add("a: &a [1, {<<: *a}]\r\n--- !!map\n? b\n")
	f.Fuzz(func(t *testing.T, text string) {
		var out bytes.Buffer
		documents, err := offline.Read("f", strings.NewReader(text))
		if err == nil {
			err = offline.Report{Results: offline.Check(webhook.DefaultOptions(), "default", documents)}.WriteText(&out)
		}
		if shown := fmt.Sprint(out.String(), err); strings.ContainsFunc(shown, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Fatalf("a control character reaches the terminal: %q", shown)
		}
	})
}

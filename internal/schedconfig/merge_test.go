package schedconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

var options = Options{URL: "https://10.96.0.50:9444", CAFile: "/ca", CertFile: "/crt", KeyFile: "/key", ServerName: "muster.muster-system.svc"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// merge also checks that a second merge changes nothing.
func merge(t *testing.T, existing string, o Options) string {
	t.Helper()
	once, err := Merge(strings.NewReader(existing), o)
	if err != nil {
		t.Fatal(err)
	}
	twice, err := Merge(bytes.NewReader(once), o)
	if diff := cmp.Diff(string(once), string(twice)); err != nil || diff != "" {
		t.Fatalf("merging again: %v\n%s", err, diff)
	}
	return string(once)
}

func decode(t *testing.T, text string) (config schedulerv1.KubeSchedulerConfiguration) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return config
}

func profileNames(config schedulerv1.KubeSchedulerConfiguration) string {
	var names []string
	for _, p := range config.Profiles {
		names = append(names, *p.SchedulerName)
	}
	return strings.Join(names, ",")
}

var volumeWait = schedulerv1.PluginConfig{Name: "VolumeBinding", Args: runtime.RawExtension{Raw: []byte(`{"bindTimeoutSeconds":30}`)}}

func TestMergeLimitsTheWaitForVolumes(t *testing.T) {
	const tuned = ", pluginConfig: [{name: VolumeBinding, args: {bindTimeoutSeconds: 900}}]"
	for profiles, want := range map[string]string{
		"{schedulerName: default-scheduler}, {schedulerName: muster}":              "30",
		"{schedulerName: default-scheduler" + tuned + "}":                          "30",
		"{schedulerName: default-scheduler}, {schedulerName: muster" + tuned + "}": "900",
	} {
		got := decode(t, merge(t, header+"profiles: ["+profiles+"]\n", options)).Profiles[1].PluginConfig
		if len(got) != 1 || string(got[0].Args.Raw) != `{"bindTimeoutSeconds":`+want+"}" {
			t.Errorf("%s: got %s, want %s", profiles, got, want)
		}
	}
}

func TestNew(t *testing.T) {
	noScores := schedulerv1.PluginSet{Disabled: []schedulerv1.Plugin{{Name: "*"}}}
	noVictims := schedulerv1.PluginSet{Disabled: []schedulerv1.Plugin{{Name: "DefaultPreemption"}}}
	muster := schedulerv1.KubeSchedulerProfile{
		SchedulerName: new("muster"), PercentageOfNodesToScore: new(int32(1)),
		Plugins: &schedulerv1.Plugins{PostFilter: noVictims, PreScore: noScores, Score: noScores}, PluginConfig: []schedulerv1.PluginConfig{volumeWait},
	}
	binder := schedulerv1.Extender{
		URLPrefix: "https://10.96.0.50:9444/v1", PreemptVerb: "preempt", NodeCacheCapable: true, EnableHTTPS: true,
		TLSConfig: &schedulerv1.ExtenderTLSConfig{CAFile: "/ca", CertFile: "/crt", KeyFile: "/key", ServerName: options.ServerName},
	}
	filter := binder
	filter.FilterVerb, filter.Ignorable, filter.HTTPTimeout = "filter", true, metav1.Duration{Duration: 2 * time.Second}
	binder.BindVerb, binder.HTTPTimeout = "bind", metav1.Duration{Duration: 10 * time.Minute}
	binder.ManagedResources = []schedulerv1.ExtenderManagedResource{{Name: "muster.dev/member"}}

	shared := decode(t, header)
	shared.Profiles = []schedulerv1.KubeSchedulerProfile{{SchedulerName: new("default-scheduler")}, muster}
	shared.Extenders = []schedulerv1.Extender{binder, filter}
	bundled := decode(t, header)
	routed := schedulerv1.KubeSchedulerProfile{
		SchedulerName: new("muster-gpu"), PercentageOfNodesToScore: new(int32(100)),
		Plugins: &schedulerv1.Plugins{MultiPoint: schedulerv1.PluginSet{Disabled: []schedulerv1.Plugin{{Name: "NodeResourcesBalancedAllocation"}}}},
		PluginConfig: []schedulerv1.PluginConfig{{Name: "NodeResourcesFit", Args: runtime.RawExtension{
			Raw: []byte(`{"scoringStrategy":{"resources":[{"name":"cpu","weight":1},{"name":"memory","weight":1}],"type":"MostAllocated"}}`),
		}}},
	}
	bundled.Profiles, bundled.Extenders = []schedulerv1.KubeSchedulerProfile{muster, routed}, shared.Extenders
	bundled.LeaderElection.ResourceNamespace, bundled.LeaderElection.ResourceName = "muster-system", "muster-scheduler"

	for isBundled, want := range map[bool]schedulerv1.KubeSchedulerConfiguration{false: shared, true: bundled} {
		o := options
		o.Bundled = isBundled
		var got schedulerv1.KubeSchedulerConfiguration
		must(0, yaml.UnmarshalStrict(must(New(o)), &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("bundled %t (-want +got):\n%s", isBundled, diff)
		}
	}
}

func TestMergeKeepsEveryLineInOrder(t *testing.T) {
	site := string(must(os.ReadFile("testdata/site.yaml"))) + "fieldOfTomorrow: {mode: 0644, on: yes, at: 2030-01-01, big: 123456789012345678901234567890}\n"
	merged := merge(t, site, options)
	rest := merged
	for line := range strings.Lines(site) {
		var found bool
		if _, rest, found = strings.Cut(rest, line); !found {
			t.Fatalf("lost or moved %q:\n%s", line, merged)
		}
	}
	config := decode(t, merged)
	if diff := cmp.Diff(append(config.Profiles[0].PluginConfig, volumeWait), config.Profiles[1].PluginConfig); diff != "" {
		t.Errorf("members would be filtered differently from other pods:\n%s", diff)
	}
	if len(config.Extenders) != 3 {
		t.Errorf("%d extenders, want 3", len(config.Extenders))
	}
}

func TestMergeKeepsACommentWhereverItStands(t *testing.T) {
	outdated := strings.ReplaceAll(string(must(New(options))), "10.96.0.50", "old")
	for _, existing := range []string{
		string(must(os.ReadFile("testdata/site.yaml"))),
		outdated,
	} {
		lines := strings.SplitAfter(existing, "\n")
		for i := range lines {
			before, line, after := strings.Join(lines[:i], ""), strings.TrimSuffix(lines[i], "\n"), strings.Join(lines[i+1:], "")
			for _, commented := range []string{line + " # keep me\n", "# keep me\n" + lines[i], "\n    # keep me\n\n" + lines[i]} {
				if merged := merge(t, before+commented+after, options); strings.Count(merged, "# keep me") != 1 {
					t.Errorf("line %d as %q gives:\n%s", i+1, commented, merged)
				}
			}
		}
	}
}

func TestMergeKeepsTheDefaultScheduler(t *testing.T) {
	for existing, want := range map[string]string{
		"":                               "default-scheduler,muster",
		"profiles: # none yet\n":         "default-scheduler,muster",
		"profiles: [] # none yet\n":      "default-scheduler,muster",
		"profiles: [{}]\nextenders: ~\n": "default-scheduler,muster",
		"profiles: [{percentageOfNodesToScore: 9}]\n":                        "default-scheduler,muster",
		"profiles: [{schedulerName: a}, {schedulerName: b}]\n":               "a,b,muster",
		"profiles: [{schedulerName: muster}, {schedulerName: b}]\n":          "muster,b",
		"x: &p [{schedulerName: a}]\nprofiles: *p\n":                         "a,muster",
		"x: &base {profiles: [{schedulerName: a}]}\n<<: *base\n":             "a,muster",
		"profiles:\n- &a {schedulerName: a}\n- {<<: *a, schedulerName: b}\n": "a,b,muster",
		"x: &p {percentageOfNodesToScore: 9}\nprofiles:\n- *p\n":             "default-scheduler,muster",
	} {
		merged := merge(t, header+existing, options)
		if got := profileNames(decode(t, merged)); got != want {
			t.Errorf("%q: profiles are %s, want %s", existing, got, want)
		}
		if strings.Contains(merged, "# none yet") != strings.Contains(existing, "# none yet") {
			t.Errorf("%q: the comment is lost:\n%s", existing, merged)
		}
	}
}

func TestMergeSharesTheQueueSort(t *testing.T) {
	config := decode(t, merge(t, header+"profiles: [{plugins: {queueSort: {enabled: [{name: Mine}]}}}]\n", options))
	if got := config.Profiles[1].Plugins.QueueSort.Enabled; len(got) != 1 || got[0].Name != "Mine" {
		t.Errorf("Muster's profile sorts by %v, and kube-scheduler would not start", got)
	}
}

func TestMergeUpdatesInPlace(t *testing.T) {
	tuned := strings.Replace(string(must(New(options))), "httpTimeout: 2s", "httpTimeout: 1s # tuned", 1)
	moved := options
	moved.URL = "https://[fd00::50]:9444/"
	want := strings.ReplaceAll(tuned, "10.96.0.50", "[fd00::50]")
	if diff := cmp.Diff(want, merge(t, tuned, moved)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyGPUPodsAreScored(t *testing.T) {
	const rival = "extenders: [{urlPrefix: 'http://gpu', prioritizeVerb: p, managedResources: [{name: a.io/gpu}]}]\n"
	for name, c := range map[string]struct {
		existing string
		gpus     []corev1.ResourceName
		bundled  bool
		want     []string
	}{
		"each GPU once":              {gpus: []corev1.ResourceName{"b.io/gpu", "a.io/gpu", "b.io/gpu"}, want: []string{"[{a.io/gpu false} {b.io/gpu false}]"}},
		"another extender has one":   {existing: rival, gpus: []corev1.ResourceName{"a.io/gpu", "b.io/gpu"}, want: []string{"[{b.io/gpu false}]"}},
		"another extender has all":   {existing: rival, gpus: []corev1.ResourceName{"a.io/gpu"}},
		"none may be listed":         {gpus: []corev1.ResourceName{"cpu", "deviceclass.resource.kubernetes.io/gpu"}},
		"a bundled one has no entry": {gpus: []corev1.ResourceName{"a.io/gpu"}, bundled: true},
	} {
		o := options
		o.GPUs, o.Bundled = c.gpus, c.bundled
		first := merge(t, header+c.existing, o)
		o.URL = "https://moved:9444"
		var got []string
		for _, e := range decode(t, merge(t, first, o)).Extenders {
			if e.PrioritizeVerb == "prioritize" {
				if got = append(got, fmt.Sprint(e.ManagedResources)); e.URLPrefix != o.URL+"/v1" || e.Weight != 1 || e.FilterVerb != "" {
					t.Errorf("%s: the entry is %+v", name, e)
				}
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestMergeReadsFilesAsSaved(t *testing.T) {
	site := string(must(os.ReadFile("testdata/site.yaml")))
	want := decode(t, merge(t, site, options))
	asJSON := string(must(yaml.YAMLToJSON([]byte(site))))
	for name, tc := range map[string]struct{ text, format string }{
		"CRLF":              {strings.ReplaceAll(site, "\n", "\r\n"), `^# The site`},
		"a byte order mark": {"\ufeff" + site, `^# The site`},
		"UTF-16":            {must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(site)), `^# The site`},
		"no last line end":  {strings.TrimSpace(site), `\n# The end.\n$`},
		"document markers":  {"---\n" + site + "---\n", `kind:`},
		"a second document": {site + "---\nkind: Other\n", `---\nkind: Other\n$`},
		"JSON":              {asJSON, `(?s)^\{.*"qps": 200\b.*\}\n$`},
		"JSON with tabs":    {string(must(json.MarshalIndent(json.RawMessage(asJSON), "", "\t"))), `^\{`},
		"JSON with escapes": {strings.ReplaceAll(asJSON, "/", `\/`), `^\{`},
		"flow style":        {strings.Replace(asJSON, `"kind":`, "kind: ", 1), `^[^{]`},
	} {
		t.Run(name, func(t *testing.T) {
			merged := merge(t, tc.text, options)
			if diff := cmp.Diff(want, decode(t, merged)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if !regexp.MustCompile(tc.format).MatchString(merged) || merged[0] == '{' && !json.Valid([]byte(merged)) {
				t.Errorf("not in the format %s:\n%s", tc.format, merged)
			}
		})
	}
}

func TestMergeNamesWhatIsWrong(t *testing.T) {
	for existing, want := range map[string]string{
		header + "extenders:\n- {urlPrefix: 'http://gpu', bindVerb: bind}\n": `the extender "http://gpu" binds pods`,
		"":                        "no document with kind",
		"- a\n":                   "no document with kind",
		"kind: ConfigMap\n":       "this is a ConfigMap",
		"a: [\n":                  "yaml: line 1",
		header + "---\n" + header: "line 4: a second",
		strings.Replace(header, "/v1", "/v1beta3", 1):   "v1beta3",
		header + "profiles: {}\n":                       "cannot unmarshal object into Go struct field KubeSchedulerConfiguration.profiles",
		header + "profiles: [a]\n":                      "cannot unmarshal string into Go struct field KubeSchedulerConfiguration.profiles",
		header + "profiles: [{plugins: a}]\n":           "profiles.plugins",
		header + "profiles: [{schedulerName: a}, {}]\n": "profile 2 has no schedulerName",
		header + "profiles: []\nprofiles: []\n":         `"profiles" already defined`,
		header + "profiles: &p [*p]\n":                  "contains itself",
	} {
		if _, err := Merge(strings.NewReader(existing), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", existing, err, want)
		}
	}
}

func TestOptionsThatWouldBeUnsafeAreRefused(t *testing.T) {
	for name, edit := range map[string]func(*Options){
		"plain HTTP":            func(o *Options) { o.URL = "http://muster:9444" },
		"a path":                func(o *Options) { o.URL += "/v1" },
		"no CA":                 func(o *Options) { o.CAFile = "" },
		"no key":                func(o *Options) { o.KeyFile = "" },
		"a bad name":            func(o *Options) { o.SchedulerName = "Not Valid" },
		"a second default name": func(o *Options) { o.Bundled, o.SchedulerName = true, "default-scheduler" },
	} {
		o := options
		edit(&o)
		if _, err := New(o); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

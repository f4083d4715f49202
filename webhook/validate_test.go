package webhook_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/workload"
	"github.com/muster/muster/webhook"
)

const (
	template = `{metadata: {labels: {muster.dev/gang: auto}}, spec: {restartPolicy: Never, containers: [{name: main}]}}`

	job         = `{apiVersion: batch/v1, kind: Job, metadata: {name: w}, spec: {completionMode: Indexed, completions: 4, parallelism: 4, template: ` + template + `}}`
	cronJob     = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: w}, spec: {jobTemplate: {spec: {parallelism: 4, template: ` + template + `}}}}`
	statefulSet = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: w}, spec: {replicas: 4, podManagementPolicy: Parallel, template: ` + template + `}}`
	deployment  = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: w}, spec: {replicas: 4, strategy: {type: Recreate}, template: ` + template + `}}`

	named      = `spec: {template: {metadata: {labels: {muster.dev/gang: g}}}}`
	unlabelled = `spec: {template: {metadata: {labels: null}}}`
	notIndexed = `spec: {completionMode: null}`
	ordered    = `spec: {podManagementPolicy: OrderedReady}`
	rolling    = `spec: {strategy: null}`
)

func key(name, value string) string {
	return fmt.Sprintf(`spec: {template: {metadata: {annotations: {muster.dev/%s: %q}}}}`, name, value)
}

func podSpec(fields string) string { return `spec: {template: {spec: {` + fields + `}}}` }

func replicas(n int) string { return fmt.Sprintf(`spec: {replicas: %d}`, n) }

func steps(surge, unavailable string) string {
	return fmt.Sprintf(`spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: %s, maxUnavailable: %s}}}`, surge, unavailable)
}

func workloadOf(t *testing.T, layers ...string) *workload.Workload {
	t.Helper()
	raw := merged(t, layers...)
	var kind metav1.TypeMeta
	if err := json.Unmarshal(raw, &kind); err != nil {
		t.Fatal(err)
	}
	object := workload.New(kind.GroupVersionKind())
	if err := json.Unmarshal(raw, object); err != nil {
		t.Fatal(err)
	}
	return workload.Of(object)
}

func layers(list ...string) []string { return list }

func TestCreatingAWorkload(t *testing.T) {
	const stopsOldGang = "refused: strategy: this rolling update would stop the old gang"
	const gpus = `containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2}}`
	const namedCron = `spec: {jobTemplate: {` + named + `}}`
	for name, c := range map[string]struct {
		layers []string
		want   string
	}{
		"a Job":                    {layers(job), ""},
		"a CronJob":                {layers(cronJob), ""},
		"a StatefulSet":            {layers(statefulSet), ""},
		"a Deployment":             {layers(deployment), ""},
		"a Job with generateName":  {layers(job, unnamed), ""},
		"all wrong but unlabelled": {layers(statefulSet, ordered, unlabelled, podSpec(`nodeName: a`)), ""},

		"a wrong key":         {layers(job, key("framwork", "jax")), "refused: muster.dev/framwork: unknown key (did you mean muster.dev/framework?)"},
		"a foreign scheduler": {layers(deployment, podSpec(`schedulerName: volcano`)), "refused: schedulerName"},
		"a node name":         {layers(job, podSpec(`nodeName: a`)), "refused: nodeName"},

		"parallelism below completions": {layers(job, `spec: {parallelism: null}`), "refused: parallelism: 1 is below completions, so the gang's pods never all exist at once: write parallelism: 4"},
		"parallelism above completions": {layers(job, `spec: {completions: 3}`), "refused: parallelism: 4 is above completions"},
		"a paused Job":                  {layers(job, `spec: {parallelism: 0}`, key("size", "4")), ""},
		"too many pods":                 {layers(deployment, replicas(8193)), "refused: replicas: 8193 is over the limit of 8192"},
		"a list that the owner's size makes too long": {layers(statefulSet, replicas(8000), key("framework", "tensorflow"), key("address", "dns")),
			"refused: the list of members in TF_CONFIG"},

		"auto below its size":      {layers(job, key("size", "8")), "refused: muster.dev/size: it asks for 8 worker pods, but parallelism is 4"},
		"above a named size":       {layers(job, named, key("size", "3")), "refused: muster.dev/size: 3 does not divide"},
		"part of a named gang":     {layers(job, notIndexed, named, key("size", "8")), "warning: this Job makes 4 of the gang's 8 worker pods"},
		"a numbered part":          {layers(job, named, key("size", "8")), "warning: this Job makes ranks 0 to 3 of 8"},
		"a role that adds up":      {layers(job, named, key("roles", "ps=2,worker=4")), ""},
		"a role that does not":     {layers(statefulSet, named, key("roles", "ps=2,worker=6")), "refused: muster.dev/roles: it asks for 6 worker pods, but replicas is 4, so they do not add up: write replicas: 6"},
		"roles with auto":          {layers(job, key("roles", "ps=2,worker=4")), "refused: muster.dev/roles: the roles ps=2,worker=4 cannot add up"},
		"elastic within its range": {layers(job, key("size", "8"), key("min-size", "2")), ""},
		"elastic below it":         {layers(job, key("min-size", "5")), "refused: muster.dev/min-size: 5 is more than parallelism"},
		"too few hosts":            {layers(job, key("hosts", "a=3")), "refused: muster.dev/hosts: it places 3 ranks, but parallelism is 4"},
		"one rank for all":         {layers(job, key("rank", "0")), "refused: muster.dev/rank: all 4 pods"},
		"one DNS name for all":     {layers(deployment, key("address", "dns"), podSpec(`hostname: h`)), "refused: hostname: all 4 pods"},

		"OrderedReady":        {layers(statefulSet, `spec: {podManagementPolicy: null}`), "refused: podManagementPolicy: OrderedReady"},
		"OrderedReady of one": {layers(statefulSet, ordered, replicas(1)), "warning: podManagementPolicy"},
		"a partition":         {layers(statefulSet, `spec: {updateStrategy: {rollingUpdate: {partition: 2}}}`), "refused: updateStrategy: a partition"},
		"a partition of 0":    {layers(statefulSet, `spec: {updateStrategy: {rollingUpdate: {partition: 0}}}`), ""},

		"the default rollout":           {layers(deployment, rolling), stopsOldGang},
		"the default rollout of one":    {layers(deployment, rolling, replicas(1)), ""},
		"a rollout of a whole gang":     {layers(deployment, steps("100%", "0")), ""},
		"a surge with the default loss": {layers(deployment, steps("100%", "25%")), stopsOldGang},
		"surge rounds up":               {layers(deployment, steps("76%", "0")), ""},
		"a surge that is one short":     {layers(deployment, steps("75%", "0")), stopsOldGang},
		"unavailable rounds down":       {layers(deployment, steps("4", "24%")), ""},
		"a rollout of an elastic gang":  {layers(deployment, steps("2", "0"), key("min-size", "2")), ""},
		"a surge in a named gang":       {layers(deployment, named, steps("100%", "0")), "refused: strategy: a rolling update would mix two revisions"},

		"named runs that overlap": {layers(cronJob, namedCron), "refused: muster.dev/gang: runs that overlap"},
		"named runs that do not":  {layers(cronJob, namedCron, `spec: {concurrencyPolicy: Forbid}`), ""},

		"the label on the workload": {layers(job, unlabelled, `metadata: {labels: {muster.dev/gang: auto}}`),
			"warning: muster.dev/gang is on the Job and not on its pod template, so its pods are no gang: move it to spec.template.metadata.labels"},
		"the label on the job template": {layers(cronJob, `spec: {jobTemplate: {metadata: {labels: {muster.dev/gang: auto}}, `+unlabelled+`}}`),
			"warning: muster.dev/gang is on the CronJob and not on its pod template, so its pods are no gang: move it to spec.jobTemplate.spec.template"},
		"the label on both":            {layers(job, `metadata: {labels: {muster.dev/gang: auto}}`), ""},
		"the label as an annotation":   {layers(job, unlabelled, key("gang", "auto")), "warning: the muster.dev/ keys have no effect without the label"},
		"a key on the workload":        {layers(job, `metadata: {annotations: {muster.dev/ttl: 1h}}`), "warning: muster.dev/ttl on the Job itself has no effect"},
		"the Job's own deadline":       {layers(job, `spec: {activeDeadlineSeconds: 60}`), "warning: spec.activeDeadlineSeconds also runs while the gang is queued"},
		"a CronJob's own limit":        {layers(cronJob, `spec: {jobTemplate: {spec: {backoffLimit: 2}}}`), "warning: backoffLimit: 2 does not limit"},
		"no retries":                   {layers(job, `spec: {backoffLimit: 0}`), ""},
		"no retries but restarts":      {layers(job, `spec: {backoffLimit: 0}`, key("on-failure", "restart")), ""},
		"a rule that a stop matches":   {layers(job, failJob("")), "warning: podFailurePolicy: a pod that Muster stops"},
		"one that ignores disruptions": {layers(job, failJob("{action: Ignore, onPodConditions: [{type: DisruptionTarget}]},")), ""},
		"a limit for each index":       {layers(job, `spec: {backoffLimitPerIndex: 1}`), "warning: backoffLimitPerIndex: 1"},
		"little shared memory":         {layers(job, podSpec(gpus+`}]`)), `warning: container "main" has 2 GPUs and the default 64 MiB of /dev/shm`},
		"more shared memory":           {layers(job, podSpec(gpus+`, volumeMounts: [{name: v, mountPath: /dev/shm/}]}]`)), ""},
		"one zone forgotten":           {layers(job, key("start", "CRON_TZ=Asia/Tokyo 0 9 * * *"), key("stop", "0 17 * * *")), "warning: muster.dev/start is in Asia/Tokyo but muster.dev/stop in UTC"},
	} {
		expect(t, name, webhook.DefaultOptions().ValidateWorkload(workloadOf(t, c.layers...), nil), c.want)
	}
}

func TestUpdatingAWorkload(t *testing.T) {
	sized := layers(statefulSet, key("size", "4"))
	broken := layers(statefulSet, ordered, key("size", "many"))
	for name, c := range map[string]struct {
		old    []string
		change string
		want   string
	}{
		"scaling down below the size":      {sized, replicas(2), "warning: muster.dev/size"},
		"scaling to nothing":               {sized, replicas(0), ""},
		"scaling up past the size":         {sized, replicas(5), "refused: muster.dev/size"},
		"scaling a Job down":               {layers(job), `spec: {parallelism: 2}`, "warning: parallelism: 2 is below completions"},
		"scaling down what was wrong":      {broken, replicas(3), ""},
		"touching what was wrong":          {broken, `metadata: {labels: {a: b}}`, ""},
		"a new mistake beside an old one":  {broken, key("ttl", "soon"), "refused: muster.dev/ttl"},
		"labelling what would deadlock":    {layers(statefulSet, ordered, unlabelled), named, "refused: podManagementPolicy"},
		"growing an ordered set of one":    {layers(statefulSet, ordered, replicas(1)), replicas(2), "refused: podManagementPolicy"},
		"emptying an ordered set of one":   {layers(statefulSet, ordered, replicas(1)), replicas(0), "warning: podManagementPolicy"},
		"any change to one that is going":  {layers(statefulSet, `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`), key("ttl", "soon"), ""},
		"a warning is given once, at most": {layers(job, `spec: {activeDeadlineSeconds: 60}`), `spec: {suspend: true}`, ""},
	} {
		updated := workloadOf(t, append(slices.Clone(c.old), c.change)...)
		expect(t, name, webhook.DefaultOptions().ValidateWorkload(updated, workloadOf(t, c.old...)), c.want)
	}
}

func TestPodSecurityWarning(t *testing.T) {
	o := webhook.DefaultOptions()
	o.NamespaceLabels = func(name string) map[string]string {
		return map[string]string{"pod-security.kubernetes.io/enforce": name}
	}
	for namespace, want := range map[string]string{
		"baseline": "warning: namespace baseline enforces the Pod Security level baseline", "restricted": "warning: namespace", "privileged": "", "unreadable": "",
	} {
		in := `metadata: {namespace: ` + namespace + `}`
		expect(t, namespace, o.ValidateWorkload(workloadOf(t, job, in, key("host-ports", "1")), nil), want)
		expect(t, namespace+" without ports", o.ValidateWorkload(workloadOf(t, job, in), nil), "")
	}
}

func failJob(before string) string {
	return `spec: {podFailurePolicy: {rules: [` + before + `{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}]}}`
}

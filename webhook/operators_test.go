package webhook_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/muster/muster/webhook"
)

func TestCreatingAnOperatorsObject(t *testing.T) {
	example := func(name string) string {
		text, err := os.ReadFile("../examples/operators/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	jobSet, lws, rayJob, pyTorchJob, mpiJob := example("jobset"), example("leaderworkerset"), example("rayjob"), example("pytorchjob"), example("mpijob")
	worker := func(key, value string) string {
		return fmt.Sprintf(`spec: {pytorchReplicaSpecs: {Worker: {template: {metadata: {annotations: {muster.dev/%s: %q}}}}}}`, key, value)
	}
	const workers = "refused: spec.pytorchReplicaSpecs.Worker.template: "
	for name, c := range map[string]struct {
		layers []string
		want   string
	}{
		"a JobSet":          {layers(jobSet), ""},
		"a LeaderWorkerSet": {layers(lws), ""},
		"a RayJob":          {layers(rayJob), ""},
		"a PyTorchJob":      {layers(pyTorchJob), ""},
		"an MPIJob":         {layers(mpiJob), ""},

		"exclusive Jobs":   {layers(jobSet, `metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}`), "refused: alpha.jobset.sigs.k8s.io/exclusive-topology"},
		"exclusive groups": {layers(lws, `metadata: {annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: rack}}`), "refused: leaderworkerset.sigs.k8s.io/exclusive-topology"},
		"a leader without the label": {layers(lws, `spec: {leaderWorkerTemplate: {leaderTemplate: {spec: {containers: [{name: main}]}}}}`),
			"refused: muster.dev/gang: a group starts together only if both"},
		"a RayJob that keeps its nodes": {layers(rayJob, `spec: {shutdownAfterJobFinishes: false}`), "refused: shutdownAfterJobFinishes"},
		"a labelled submitter":          {layers(rayJob, `spec: {submitterPodTemplate: `+template+`}`), "refused: submitterPodTemplate"},
		"workers that outlive the job":  {layers(mpiJob, `spec: {runPolicy: null}`), "warning: runPolicy.cleanPodPolicy"},
		"the operator's business":       {layers(pyTorchJob, worker("max-restarts", "2")), workers + "muster.dev/max-restarts: the PyTorchJob decides that"},
		"templates that disagree":       {layers(pyTorchJob, worker("topology", "rack")), workers + "muster.dev/topology is"},
		"a wrong key":                   {layers(pyTorchJob, worker("segment", "rack")), workers + `muster.dev/segment: "rack" is not a number of ranks and a node label`},
		"a field of the wrong type":     {layers(lws, `spec: {replicas: many}`), "refused: a field has the wrong type"},
	} {
		expect(t, name, webhook.DefaultOptions().ValidateWorkload(workloadOf(t, c.layers...), nil), c.want)
	}
}

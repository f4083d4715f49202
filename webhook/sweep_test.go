package webhook_test

import (
	"testing"

	"github.com/muster/muster/webhook"
)

func TestCreatingASweep(t *testing.T) {
	sweep := layers(job, key("size", "2"), `spec: {completions: 8}`)
	for change, want := range map[string]string{
		"":                            "",
		`spec: {parallelism: 8}`:      "",
		`spec: {parallelism: 1}`:      "refused: parallelism: 1 is below the muster.dev/size of 2",
		`spec: {parallelism: 5}`:      "warning: parallelism: 5 leaves part of a gang of 2 waiting",
		`spec: {completions: 9}`:      "refused: muster.dev/size: 2 does not divide the Job's 9 pods",
		`spec: {completions: 100002}`: "refused: the Job has 100002 pods, over the limit",
	} {
		expect(t, change, webhook.DefaultOptions().ValidateWorkload(workloadOf(t, append(sweep[:3:3], change)...), nil), want)
	}
}

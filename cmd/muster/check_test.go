package main

import (
	"fmt"
	"testing"
)

func job(name, annotations string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations: {%s}
    spec:
      restartPolicy: Never
      containers:
      - {name: train, image: trainer, resources: {limits: {example.com/tpu: 4}}}
`, name, annotations)
}

func TestCheckFiles(t *testing.T) {
	workIn(t, map[string]string{
		"good.yaml": job("good", ""), "bad.yaml": job("bad", `muster.dev/sise: "2"`), "ports.yaml": job("ports", `muster.dev/host-ports: "1"`),
		"jobs/a.yaml": job("a", ""), "jobs/b.yml": job("b", ""), "jobs/notes.txt": "{", "jobs/deeper/c.yaml": "{",
	})
	for name, c := range map[string]invocation{
		"a file":                            {args: "check -f good.yaml", prints: []string{"# Job good (good.yaml:1): admitted", "name: MUSTER_RANK"}},
		"standard input":                    {args: "check -f -", stdin: job("piped", ""), prints: []string{"# Job piped (stdin:1): admitted"}},
		"only the manifests of a directory": {args: "check -f jobs", prints: []string{"(jobs/a.yaml:1): admitted", "(jobs/b.yml:1): admitted"}},
		"a refusal fails after all verdicts": {
			args: "check -f bad.yaml -f good.yaml", prints: []string{"(bad.yaml:1): refused", "muster.dev/sise", "(good.yaml:1): admitted"}, fails: "1 of 2 objects",
		},
		"as JSON":                     {args: "check -f bad.yaml -o json", prints: []string{`"verdict": "refused"`}, fails: "1 of 1 objects"},
		"as YAML in a namespace":      {args: "check -f good.yaml -o yaml -n team", prints: []string{"\n  verdict: admitted", "\n  namespace: team"}},
		"the scheduler's name":        {args: "check -f good.yaml --scheduler-name gangs", prints: []string{"schedulerName: gangs"}},
		"the range of ports":          {args: "check -f ports.yaml --host-port-range 31000-31099", prints: []string{"hostPort: 310"}},
		"the resources that are GPUs": {args: "check -f good.yaml --gpu-resources example.com/tpu", prints: []string{"name: PET_NPROC_PER_NODE\n      value: \"4\""}},
		"a file without -f":           {args: "check good.yaml", fails: "name each file with -f"},
		"a format without a file":     {args: "check -o json", fails: "--output needs a file"},
		"an unknown format":           {args: "check -f good.yaml -o xml", fails: "xml"},
		"a missing file":              {args: "check -f gone.yaml", fails: "gone.yaml"},
		"empty input":                 {args: "check -f -", fails: "no objects"},
	} {
		t.Run(name, c.run)
	}
}

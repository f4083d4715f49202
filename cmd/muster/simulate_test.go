package main

import (
	"strings"
	"testing"
)

// On one node of 8 GPUs, brief waits for 3.25 hours. If it may pass long, that waits the longest: 2 hours.
const trace = `job_id,submission_time,duration,num_gpu
first,0,7200,8
head,900,900,8
long,1800,7200,8
brief,3600,900,8
`

func TestSimulate(t *testing.T) {
	const users = "job_id,submission_time,duration,num_gpu,time_limit,user\nfirst,0,7200,8,7200,bob\nsecond,60,60,8,60,ann\n"
	workIn(t, map[string]string{"jobs.csv": trace, "users.csv": users, "teams.yaml": "teams: [{name: red, namespaces: [ann], guarantee: {nvidia.com/gpu: 8}}]"})
	for name, c := range map[string]invocation{
		"the trace's limits":        {args: "simulate users.csv --nodes 1", prints: []string{"2 with the trace's own limits"}},
		"or none":                   {args: "simulate users.csv --nodes 1 --ignore-limits", prints: []string{"no limits declared"}},
		"teams":                     {args: "simulate users.csv --nodes 1 --teams teams.yaml", prints: []string{"TEAM", "red", "1 eviction,"}},
		"wrong teams":               {args: "simulate users.csv --nodes 1 --teams jobs.csv", fails: "jobs.csv: expected a mapping"},
		"text is the default":       {args: "simulate jobs.csv --nodes 1", prints: []string{"4 jobs"}},
		"a file as JSON":            {args: "simulate jobs.csv --nodes 1 -o json", prints: []string{`"jobs": 4,`, `"maxWaitHours": 3.25,`}},
		"standard input as YAML":    {args: "simulate - --nodes 3 -o yaml", stdin: trace, prints: []string{"\njobs: 4\n", "\nmaxWaitHours: 0\n"}},
		"smaller nodes":             {args: "simulate jobs.csv --nodes 2 --gpus-per-node 4 -o json", prints: []string{`"multiNodeJobs": 4,`}},
		"limits let a job pass":     {args: "simulate jobs.csv --nodes 1 --declare 1 -o json", prints: []string{`"maxWaitHours": 2,`}},
		"unless none may pass":      {args: "simulate jobs.csv --nodes 1 --declare 1 --max-deferral 0 -o json", prints: []string{`"maxWaitHours": 3.25,`}},
		"no trace":                  {args: "simulate --nodes 1", fails: "expected one trace file"},
		"no nodes":                  {args: "simulate jobs.csv", fails: `"nodes" not set`},
		"a value out of range":      {args: "simulate jobs.csv --nodes 1 --declare 0.5", fails: "--declare is 0.5"},
		"a wrong flag of the queue": {args: "simulate jobs.csv --nodes 1 --max-deferral=-1s", fails: "--max-deferral is -1s"},
		"an unknown format":         {args: "simulate jobs.csv --nodes 1 -o xml", fails: `--output is "xml"`},
		"a missing file":            {args: "simulate gone.csv --nodes 1", fails: "gone.csv: no such file"},
		"input that is no trace":    {args: "simulate - --nodes 1", stdin: "hello\n", fails: "stdin: "},
		"a page with no directory":  {args: "simulate jobs.csv --nodes 1 --html gone/jobs.html", fails: "gone/jobs.html"},
	} {
		t.Run(name, c.run)
	}
}

func TestSimulateWritesAPageButNeverOverTheTrace(t *testing.T) {
	workIn(t, map[string]string{"jobs.csv": trace})
	invocation{args: "simulate jobs.csv --nodes 1 --html ./jobs.csv", fails: "would overwrite the trace"}.run(t)
	invocation{args: "simulate jobs.csv --nodes 1 --html jobs.html", prints: []string{"4 jobs"}}.run(t)
	if page := readFile(t, "jobs.html"); !strings.Contains(page, "<html") || !strings.Contains(page, "jobs.csv") {
		t.Errorf("the page is not about the trace:\n%.500s", page)
	}
}

package webhook_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/webhook"
)

func TestWhatContradictsTheGang(t *testing.T) {
	const refused, doubted = `refused: container "main": `, `warning: container "main": `
	run := func(script string, env ...string) string {
		entries := ""
		for i := 0; i < len(env); i += 2 {
			entries += fmt.Sprintf("{name: %s, value: %q},", env[i], env[i+1])
		}
		return podSpec(fmt.Sprintf(`containers: [{name: main, command: [sh, -c, %q], env: [%s]}]`, script, entries))
	}
	for name, c := range map[string]struct {
		layers []string
		want   string
	}{
		"standalone":               {layers(run("torchrun --standalone t.py")), refused + "torchrun --standalone keeps each of the 4 pods to itself"},
		"standalone as a module":   {layers(run("python -m torch.distributed.run --standalone t.py")), refused + "torchrun --standalone"},
		"one node":                 {layers(run("torchrun --nnodes 1 t.py")), refused + "torchrun --nnodes=1 does not match the gang's 4 pods"},
		"too many nodes":           {layers(run("torchrun --nnodes=8 t.py")), refused + "torchrun --nnodes=8"},
		"one node rank":            {layers(run("torchrun --node_rank=0 t.py")), refused + "torchrun --node-rank=0 gives all 4 pods the same rank"},
		"a master in each pod":     {layers(run("torchrun --rdzv-endpoint=localhost:29400 t.py")), refused + "torchrun --rdzv-endpoint=localhost:29400 has each pod look"},
		"one machine":              {layers(run("accelerate launch --num_machines 1 t.py")), refused + "accelerate launch --num-machines=1"},
		"a constant rank":          {layers(run("python t.py", "RANK", "0")), refused + "RANK=0 gives all 4 pods the same rank"},
		"a world of one":           {layers(run("python t.py", "WORLD_SIZE", "1")), refused + "WORLD_SIZE=1 does not match"},
		"a loopback master":        {layers(run("torchrun t.py", "MASTER_ADDR", "127.0.0.1")), refused + "MASTER_ADDR=127.0.0.1 has each pod look"},
		"another framework's rank": {layers(run("python t.py", "JAX_PROCESS_ID", "0"), key("framework", "jax")), refused + "JAX_PROCESS_ID=0"},
		"behind a script":          {layers(run("./run.sh", "RANK", "0")), doubted + "RANK=0"},

		"no flags":                   {layers(run("torchrun t.py")), ""},
		"the right flags":            {layers(run("torchrun --nnodes=4 --node-rank=$(MUSTER_RANK) t.py")), ""},
		"a range":                    {layers(run("torchrun --nnodes=2:8 --rdzv-backend=c10d t.py")), ""},
		"the script's own flags":     {layers(run("torchrun t.py --nnodes 1 --standalone")), ""},
		"a comment":                  {layers(run("# torchrun --standalone t.py\ntorchrun t.py")), ""},
		"a choice of launches":       {layers(run("if x; then torchrun --standalone t.py; else torchrun t.py; fi")), ""},
		"a flag overrides the rank":  {layers(run("torchrun --node_rank=$JOB_COMPLETION_INDEX t.py", "RANK", "0")), ""},
		"the shell overrides it":     {layers(run("export RANK=$JOB_COMPLETION_INDEX; python t.py", "RANK", "0")), ""},
		"a rendezvous chooses ranks": {layers(run("torchrun --rdzv-backend=c10d --node-rank=0 t.py")), ""},
		"a world of processes":       {layers(run("python t.py", "WORLD_SIZE", "32")), ""},
		"part of a larger world":     {layers(run("torchrun --nnodes=8 t.py", "MASTER_ADDR", "elsewhere")), ""},
		"pods that work apart":       {layers(run("torchrun --standalone t.py"), key("framework", "none")), ""},
		"a gang of one":              {layers(run("torchrun --standalone t.py"), `spec: {completions: 1, parallelism: 1}`), ""},
	} {
		expect(t, name, webhook.DefaultOptions().ValidateWorkload(workloadOf(t, append(layers(job), c.layers...)...), nil), c.want)
	}
}

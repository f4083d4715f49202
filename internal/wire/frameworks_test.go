package wire_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

func ipv6(rank int) string { return fmt.Sprint("fd00::", rank+1) }

// contracts say what one rank finds. In want, NAME= with no value must be absent.
var contracts = map[string]struct {
	scene
	rank int
	want []string
}{
	"every member": {scene{keys: "framework: none; roles: a=2,worker=3; host-ports: 2; procs-per-pod: 4"}, 3, []string{
		"MUSTER_GANG=g", "MUSTER_RANK=3", "MUSTER_SIZE=5", "MUSTER_ROLE=worker", "MUSTER_ROLE_INDEX=1", "MUSTER_ATTEMPT=2", "MUSTER_PROCS=4",
		"MUSTER_MASTER_ADDR=10.0.0.0", "MUSTER_MASTER_PORT=20000", "MUSTER_PORTS=20300,20301", "MUSTER_RUN=r1", "RANK=", "MASTER_ADDR="}},
	"pytorch": {scene{keys: "size: 3"}, 2, []string{
		"MASTER_ADDR=10.0.0.0", "MASTER_PORT=29500", "RANK=2", "WORLD_SIZE=3", "NODE_RANK=2", "LOCAL_RANK=0", "LOCAL_WORLD_SIZE=1", "MUSTER_PORTS=",
		"PET_MASTER_ADDR=10.0.0.0", "PET_MASTER_PORT=29500", "PET_NODE_RANK=2", "PET_NNODES=3", "PET_NPROC_PER_NODE=1", "PET_RDZV_BACKEND=", "PET_MAX_RESTARTS="}},
	"pytorch leaves LOCAL_RANK to a launcher": {scene{keys: "size: 3; procs-per-pod: 8"}, 1, []string{
		"LOCAL_RANK=", "LOCAL_WORLD_SIZE=", "PET_NPROC_PER_NODE=8", "WORLD_SIZE=3", "RANK=1", "NODE_RANK=1"}},
	"pytorch on the host network":  {scene{keys: "size: 2", hostNetwork: true}, 1, []string{"MASTER_PORT=20000", "PET_MASTER_PORT=20000", "MUSTER_PORTS=20100"}},
	"pytorch has a bare IPv6 host": {scene{keys: "size: 2", address: ipv6}, 1, []string{"MASTER_ADDR=fd00::1"}},
	"elastic pytorch, rank 0": {scene{keys: "size: 4; min-size: 2", address: ipv6}, 0, []string{
		"PET_NNODES=2:4", "PET_RDZV_BACKEND=c10d", "PET_RDZV_ENDPOINT=[fd00::1]:29500", "PET_RDZV_ID=g-r1-2", "PET_RDZV_CONF=is_host=1", "PET_MAX_RESTARTS=100"}},
	"elastic bagua, rank 3": {scene{keys: "framework: bagua; size: 4; min-size: 2"}, 3, []string{
		"PET_RDZV_CONF=is_host=0,read_timeout=300", "PET_LOCAL_ADDR=10.0.0.3", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1", "PET_RDZV_ENDPOINT=10.0.0.0:29500"}},
	"a rendezvous of the user's has no host among the members": {scene{keys: "size: 4; min-size: 2", env: vars("PET_RDZV_ENDPOINT=store:1")}, 0, []string{
		"PET_RDZV_ENDPOINT=store:1", "PET_RDZV_CONF="}},
	"bagua": {scene{keys: "framework: bagua; size: 2; procs-per-pod: 4; address: dns"}, 1, []string{
		"MASTER_ADDR=g-0.svc", "MASTER_PORT=29500", "RANK=1", "WORLD_SIZE=2", "PET_NNODES=2", "PET_NPROC_PER_NODE=4", "PET_NODE_RANK=1"}},

	"twins follow a value": {scene{keys: "size: 2; host-ports: 1", env: vars("MASTER_PORT=1234", "PET_MASTER_ADDR=there")}, 1, []string{
		"MASTER_PORT=1234", "PET_MASTER_PORT=1234", "MUSTER_MASTER_PORT=1234", "MASTER_ADDR=there"}},
	"twins follow the last of a name's entries that refer to others": {scene{keys: "size: 2", env: vars("P=77", "MASTER_PORT=$(P)0", "MASTER_ADDR=$(MUSTER_GANG)-0")}, 1, []string{
		"PET_MASTER_PORT=770", "PET_MASTER_ADDR=g-0"}},
	"twins follow a source": {scene{keys: "size: 2", env: []corev1.EnvVar{
		{Name: "MASTER_ADDR", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
	}}, 1, []string{"PET_MASTER_ADDR=pod-1"}},
	"no variable follows the user's MUSTER_RANK": {scene{keys: "size: 2", env: vars("MUSTER_RANK=7")}, 1, []string{
		"MUSTER_RANK=7", "RANK=1", "NODE_RANK=1", "PET_NODE_RANK=1"}},
	"workers follow the master's own port": {scene{keys: "size: 2", each: func(rank int, pod *corev1.Pod) {
		pod.Spec.Containers[0].Env = vars("MASTER_PORT=1234")[rank:]
	}}, 1, []string{"MASTER_PORT=1234"}},
	"a pod of one process has twin ranks, and its count of nodes is the gang's": {scene{keys: "size: 2", env: vars("RANK=7", "WORLD_SIZE=9")}, 1, []string{
		"PET_NODE_RANK=7", "NODE_RANK=7", "PET_NNODES=2", "MUSTER_RANK=1", "MUSTER_SIZE=2"}},
	"a count of processes is no count of nodes": {scene{keys: "size: 2", env: vars("PET_NPROC_PER_NODE=8", "RANK=8", "WORLD_SIZE=16")}, 1, []string{
		"PET_NODE_RANK=1", "PET_NNODES=2", "WORLD_SIZE=16", "LOCAL_RANK="}},
	"a range of nodes is no world size": {scene{keys: "size: 2", env: vars("PET_NNODES=1:2")}, 1, []string{"WORLD_SIZE=2"}},

	"jax": {scene{keys: "framework: jax; size: 2", address: ipv6}, 1, []string{
		"JAX_COORDINATOR_ADDRESS=[fd00::1]:29500", "JAX_NUM_PROCESSES=2", "JAX_PROCESS_ID=1", "RANK="}},
	"xgboost": {scene{keys: "framework: xgboost; size: 3", hostNetwork: true}, 2, []string{
		"DMLC_TRACKER_URI=10.0.0.0", "DMLC_TRACKER_PORT=20000", "DMLC_TASK_ID=2", "DMLC_NUM_WORKER=3"}},
	"tensorflow": {scene{keys: "framework: tensorflow; roles: chief=1,worker=2,ps=1,evaluator=1; host-ports: 1"}, 2, []string{
		`TF_CONFIG={"cluster":{"chief":["10.0.0.0:20000"],"ps":["10.0.0.3:20300"],"worker":["10.0.0.1:20100","10.0.0.2:20200"]},"task":{"type":"worker","index":1}}`}},
	"tensorflow's evaluator is in its own cluster": {scene{keys: "framework: tensorflow; roles: worker=1,evaluator=1", address: ipv6}, 1, []string{
		`TF_CONFIG={"cluster":{"evaluator":["localhost:29500"],"worker":["[fd00::1]:29500"]},"task":{"type":"evaluator","index":0}}`}},
	"and in nobody else's": {scene{keys: "framework: tensorflow; roles: worker=1,evaluator=1", address: ipv6}, 0, []string{
		`TF_CONFIG={"cluster":{"worker":["[fd00::1]:29500"]},"task":{"type":"worker","index":0}}`}},
	"a rank that is text has no twins": {scene{keys: "size: 2", env: vars("RANK=pod-1")}, 1, []string{"PET_NODE_RANK=1", "NODE_RANK=1"}},
	"a loopback master has none":       {scene{keys: "size: 2", env: vars("MASTER_ADDR=localhost")}, 1, []string{"PET_MASTER_ADDR=10.0.0.0"}},
	"a rendezvous without min-size meets at the master": {scene{keys: "size: 2", env: vars("PET_RDZV_BACKEND=c10d")}, 1, []string{
		"PET_RDZV_ENDPOINT=10.0.0.0:29500", "PET_LOCAL_ADDR=10.0.0.1"}},
	"paddle's heter trainer is the second stage": {scene{keys: "framework: paddle; roles: ps=1,worker=2,heter=1"}, 3, []string{
		"STAGE_ID=2", "STAGE_NUM=2", "PADDLE_STAGE_TRAINERS_NUM=[2,1]", "HETER_DEVICE_TYPE=cpu",
		"PADDLE_PREVIOUS_HETER_TRAINER_IP_PORT_LIST=10.0.0.1:29500,10.0.0.2:29500", "PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST=10.0.0.3:29500"}},

	"paddle's launcher": {scene{keys: "framework: paddle; size: 2; procs-per-pod: 4", hostNetwork: true}, 1, []string{
		"PADDLE_MASTER=10.0.0.0:20000", "PADDLE_NNODES=2", "PADDLE_RANK=1", "PADDLE_JOB_ID=g", "PADDLE_NPROC_PER_NODE=4", "PADDLE_RUN_MODE=collective",
		"POD_IP=10.0.0.1", "PORT_RANGE=20101:20119", "PADDLE_TRAINER_ENDPOINTS=", "PADDLE_TRAINER_ID="}},
	"paddle's master knows itself by number": {scene{keys: "framework: paddle; size: 2; address: dns"}, 0, []string{"PADDLE_MASTER=127.0.0.1:29500", "POD_IP=10.0.0.0", "PORT_RANGE="}},
	"paddle's workers know it by name":       {scene{keys: "framework: paddle; size: 2; address: dns"}, 1, []string{"PADDLE_MASTER=g-0.svc:29500"}},
	"elastic paddle": {scene{keys: "framework: paddle; size: 4; min-size: 2", env: vars("PADDLE_MASTER=etcd://e:2379")}, 1, []string{
		"PADDLE_MASTER=etcd://e:2379", "PADDLE_NNODES=2:4", "PADDLE_ELASTIC_LEVEL=1", "PADDLE_MAX_RESTART=100", "PADDLE_JOB_ID=g-r1-2", "PADDLE_RANK="}},
	"direct paddle": {scene{keys: "framework: paddle; mode: Direct; size: 2"}, 1, []string{
		"PADDLE_TRAINER_ID=1", "PADDLE_TRAINERS_NUM=2", "PADDLE_CURRENT_ENDPOINT=10.0.0.1:29500", "PADDLE_TRAINER_ENDPOINTS=10.0.0.0:29500,10.0.0.1:29500",
		"TRAINING_ROLE=TRAINER", "PADDLE_MASTER=", "PADDLE_PSERVERS_IP_PORT_LIST="}},
	"direct paddle on the user's port": {scene{keys: "framework: paddle; mode: direct; size: 2", env: vars("PADDLE_PORT=2379")}, 1, []string{
		"PADDLE_CURRENT_ENDPOINT=10.0.0.1:2379", "PADDLE_TRAINER_ENDPOINTS=10.0.0.0:2379,10.0.0.1:2379"}},
	"a paddle server": {scene{keys: "framework: paddle; roles: ps=2,worker=2,heter=1; address: dns", hostNetwork: true}, 1, []string{
		"TRAINING_ROLE=PSERVER", "PADDLE_TRAINING_ROLE=PSERVER", "POD_IP=g-1.svc", "PADDLE_PORT=20100", "TRAINER_PORTS_NUM=20", "PADDLE_TRAINER_ID=1",
		"PADDLE_PSERVERS_IP_PORT_LIST=g-0.svc:20000,g-1.svc:20100", "PADDLE_TRAINER_ENDPOINTS=g-2.svc:20200,g-3.svc:20300",
		"PADDLE_TRAINERS=g-2.svc,g-3.svc", "PADDLE_TRAINERS_NUM=2", "PADDLE_HETER_ENDPOINTS=g-4.svc:20400"}},
	"a heterogeneous worker": {scene{keys: "framework: paddle; roles: ps=1,worker=1,heter=1"}, 2, []string{"TRAINING_ROLE=HETER_TRAINER", "PADDLE_TRAINER_ID=0"}},
	"paddle servers through the launcher": {scene{keys: "framework: paddle; roles: ps=1,worker=2; mode: launcher"}, 0, []string{
		"PADDLE_RUN_MODE=ps", "PADDLE_SERVERS_ENDPOINTS=10.0.0.0:29500", "PADDLE_TRAINERS_ENDPOINTS=10.0.0.1:29500,10.0.0.2:29500", "PADDLE_TRAINER_ENDPOINTS="}},

	"an mpi launcher, with workers that differ": {scene{keys: "framework: mpi; roles: launcher=1,worker=2", each: func(rank int, pod *corev1.Pod) {
		pod.Annotations[gang.KeyProcs] = fmt.Sprint(1 << rank)
	}}, 0, []string{
		"/etc/mpi/hostfile=10.0.0.1 slots=2\n10.0.0.2 slots=4\n", "/etc/mpi/hostfile.hydra=10.0.0.1:2\n10.0.0.2:4\n", "I_MPI_PERHOST=2",
		"OMPI_MCA_orte_default_hostfile=/etc/mpi/hostfile", "PRTE_MCA_prte_default_hostfile=/etc/mpi/hostfile",
		"HYDRA_HOST_FILE=/etc/mpi/hostfile.hydra", "I_MPI_HYDRA_HOST_FILE=/etc/mpi/hostfile.hydra", "RANK="}},
	"an mpi worker mounts nothing":      {scene{keys: "framework: mpi; roles: launcher=1,worker=2"}, 1, []string{"/etc/mpi/hostfile=", "HYDRA_HOST_FILE="}},
	"mpi without a launcher uses names": {scene{keys: "framework: mpi; size: 2"}, 0, []string{"/etc/mpi/hostfile=g-0.svc slots=1\ng-1.svc slots=1\n"}},
	"mpi on the host network has its own ssh ports": {scene{keys: "framework: mpi; roles: launcher=1,worker=1", hostNetwork: true}, 0, []string{
		"/etc/mpi/ssh_config=Host 10.0.0.1\nPort 20100\nHost *\nInclude ~/.ssh/config\nInclude /etc/ssh/ssh_config\nConnectionAttempts 300\n"}},
}

func TestContracts(t *testing.T) {
	for name, c := range contracts {
		t.Run(name, func(t *testing.T) {
			w := c.wire(t)
			for rank := range w.Size {
				found := w.start(t, rank)
				for _, want := range vars(c.want...) {
					if rank == c.rank && found[want.Name] != want.Value {
						t.Errorf("%s is %q, want %q", want.Name, found[want.Name], want.Value)
					}
				}
			}
		})
	}
}

// TestInjectionCanBeUndone holds each framework to its list of variables, by which a copied pod is cleared.
func TestInjectionCanBeUndone(t *testing.T) {
	for name, c := range contracts {
		t.Run(name, func(t *testing.T) {
			w := c.wire(t)
			pod := w.pods[c.rank]
			env := pod.Spec.Containers[0].Env
			end := slices.IndexFunc(env, func(e corev1.EnvVar) bool { return e.Name == "MUSTER_RUN" })
			for i := range env {
				if injected := wire.Injected(env)(i); injected != (i <= end) {
					t.Errorf("%s is taken for Muster's: %t", env[i].Name, injected)
				}
			}
			again, err := wire.Parse(pod, gang.Defaults{})
			if diff := cmp.Diff(w.Peers[c.rank].Spec, again); err != nil || diff != "" {
				t.Errorf("after injection Parse gives error %v, and (-before +after):\n%s", err, diff)
			}
		})
	}
}

func TestDocsNameEveryKeyAndVariable(t *testing.T) {
	var docs string
	for _, page := range []string{"keys.md", "frameworks.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		docs += string(text)
	}
	names := wire.Frameworks()
	for _, key := range gang.Keys() {
		names = append(names, strings.TrimPrefix(key, gang.Prefix))
	}
	untested := wire.Frameworks()
	for _, c := range contracts {
		w := c.wire(t)
		untested = slices.DeleteFunc(untested, func(name string) bool { return name == string(w.Spec.Framework) })
		env := w.pods[c.rank].Spec.Containers[0].Env
		for i := range env {
			if wire.Injected(env)(i) {
				names = append(names, env[i].Name)
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !strings.Contains(docs, "`"+name+"`") {
			t.Errorf("the docs lack %s", name)
		}
	}
	if len(untested) > 0 {
		t.Errorf("no contract covers %v", untested)
	}
}

func TestParseRefusesWhatAFrameworkCannotRun(t *testing.T) {
	for keys, want := range map[string]string{
		"size: 2; framework: torch":                                  `framework: "torch" is not one of bagua, jax, mpi, none, paddle, pytorch, tensorflow, xgboost (did you mean "pytorch"?)`,
		"size: 2; mode: direct":                                      "mode: pytorch has no modes",
		"size: 2; framework: paddle; mode: launch":                   `(did you mean "launcher"?)`,
		"size: 2; framework: jax; min-size: 1":                       "min-size: jax needs all its members",
		"size: 2; framework: paddle; min-size: 1":                    "set PADDLE_MASTER=etcd://",
		"size: 2; framework: paddle; min-size: 1; mode: direct":      "only paddle's launcher is elastic",
		"framework: paddle; roles: worker=1,heter=1":                 "heter needs the role ps",
		"framework: paddle; roles: ps=2":                             "only servers, which never exit",
		"framework: paddle; roles: ps=1,worker=1; success: leader":   "the leader is a ps, which never exits: write worker",
		"framework: tensorflow; roles: chief=2,worker=1":             "tensorflow has one chief at most, not 2",
		"framework: tensorflow; roles: chiefs=1,worker=1":            `(did you mean "chief"?)`,
		"framework: mpi; roles: launcher=1":                          "mpi needs workers",
		"framework: mpi; size: 2; address: pod-ip":                   "a pod gets no IP until its hostfile is written",
		"framework: mpi; roles: worker=2,launcher=1; success:leader": "write launcher",
	} {
		if _, err := wire.Parse(scene{keys: keys}.pod(), gang.Defaults{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestWhoServesAndWhoIsListed(t *testing.T) {
	for keys, want := range map[string]string{
		"roles: ps=1,worker=1":                                                  "success all, serving [], listed []",
		"framework: paddle; size: 2":                                            "success all, serving [], listed []",
		"framework: paddle; roles: ps=1,worker=1,heter=1":                       "success all, serving [ps heter], listed [ps worker heter]",
		"framework: tensorflow; roles: chief=1,worker=1":                        "success all, serving [], listed [chief worker]",
		"framework: tensorflow; roles: worker=1,ps=1,evaluator=1":               "success all, serving [ps evaluator], listed [worker ps]",
		"framework: tensorflow; roles: chief=1,worker=1,ps=1":                   "success all, serving [worker ps], listed [chief worker ps]",
		"framework: tensorflow; roles: worker=1,evaluator=1; success:evaluator": "success evaluator, serving [], listed [worker]",
		"framework: mpi; roles: launcher=1,worker=1":                            "success launcher, serving [worker], listed [worker]",
		"framework: mpi; size: 2":                                               "success leader, serving [], listed [worker]",
	} {
		spec := scene{keys: keys}.wire(t).Spec
		var serving, listed []string
		for _, role := range spec.Layout(spec.Size) {
			if wire.Serves(spec, role.Name) {
				serving = append(serving, role.Name)
			}
			if wire.Listed(spec, role.Name) {
				listed = append(listed, role.Name)
			}
		}
		if got := fmt.Sprintf("success %s, serving %v, listed %v", spec.Success, serving, listed); got != want {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}
}

func TestEachSourceIsReadOnce(t *testing.T) {
	pod := scene{keys: "size: 2"}.pod()
	admit(t, pod, 0)
	readers := map[string]string{}
	for _, entry := range pod.Spec.Containers[0].Env {
		if entry.ValueFrom == nil {
			continue
		}
		if first, again := readers[entry.ValueFrom.String()]; again {
			t.Errorf("%s reads what %s has read", entry.Name, first)
		}
		readers[entry.ValueFrom.String()] = entry.Name
	}
	if len(readers) == 0 {
		t.Error("no variable has a source")
	}
}

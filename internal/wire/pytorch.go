package wire

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

const (
	keyNodes             = gang.ValuePrefix + "nodes"
	keyJobID             = gang.ValuePrefix + "job-id"
	keyLocalRank         = gang.ValuePrefix + "local-rank"
	keyLocalSize         = gang.ValuePrefix + "local-world-size"
	annotationRendezvous = gang.StatusPrefix + "rdzv-conf"
)

// elasticRestarts is the launcher's own budget. Each lost peer fails the
// survivors' workers once, and torchrun's default of 0 would end them all.
const elasticRestarts = "100"

func init() { register("pytorch", torch()) }

// torch serves env://, torchrun, Lightning, Accelerate and DeepSpeed at once.
// torchrun reads only PET_*, and overwrites the rest for its children.
func torch() *framework {
	return &framework{
		variables: []string{
			"MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE", "NODE_RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE",
			"PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK", "PET_NNODES", "PET_NPROC_PER_NODE",
			"PET_RDZV_BACKEND", "PET_RDZV_ENDPOINT", "PET_RDZV_ID", "PET_RDZV_CONF", "PET_LOCAL_ADDR", "PET_MAX_RESTARTS",
			"TORCH_DISABLE_SHARE_RDZV_TCP_STORE",
		},
		portVariables: []string{"MASTER_PORT", "PET_MASTER_PORT"},
		ranks:         []string{"RANK", "NODE_RANK", "PET_NODE_RANK"},
		sizes:         []string{"PET_NNODES"},
		worldSizes:    []string{"WORLD_SIZE"},
		addresses:     []string{"MASTER_ADDR", "PET_MASTER_ADDR", "PET_RDZV_ENDPOINT"},
		launchers:     true,
		elastic:       true,
		advise:        torchAdvise,
		env:           torchEnv,
		share:         func(v *values) { shareElastic(v); shareSingle(v) },
		annotate:      torchAnnotate,
	}
}

func torchEnv(e *env) {
	e.twins(e.shared(keyMasterAddr), notLoopback, "MASTER_ADDR", "PET_MASTER_ADDR")
	e.twins(e.shared(keyMasterPort), anyValue, "MASTER_PORT", "PET_MASTER_PORT")
	e.set("PET_NPROC_PER_NODE", e.procs())

	// Without it a rendezvous advertises the pod's host name, which its peers cannot resolve.
	e.set("PET_LOCAL_ADDR", podIP())

	single := isSingle(e.Spec, e.user)
	if _, own := e.user["PET_NPROC_PER_NODE"]; !own && e.Spec.Procs == 1 && e.Spec.ClaimsProcs {
		e.set("LOCAL_RANK", e.optional(keyLocalRank))
		e.set("LOCAL_WORLD_SIZE", e.optional(keyLocalSize))
	}
	// A user's RANK counts processes, so it is the twin of torchrun's node rank only where a pod is one process.
	if single {
		e.twins(rank(), e.canBeRank, "NODE_RANK", "PET_NODE_RANK", "RANK")
		// Accelerate and DeepSpeed need LOCAL_RANK, but it stops Lightning from starting a process for each GPU.
		e.set("LOCAL_RANK", literal("0"))
		e.set("LOCAL_WORLD_SIZE", literal("1"))
	} else {
		e.twins(rank(), e.canBeRank, "NODE_RANK", "PET_NODE_RANK")
		e.set("RANK", rank())
	}
	if e.Spec.Elastic() {
		e.set("WORLD_SIZE", e.shared(keySize))
		torchElasticEnv(e)
		return
	}
	// PET_NNODES never follows WORLD_SIZE: a script may start more processes in each pod than Muster knows of.
	if nodes, own := e.user["PET_NNODES"]; own && single && e.canBeNumber(nodes) {
		e.twins(e.shared(keySize), anyValue, "PET_NNODES", "WORLD_SIZE")
	}
	e.set("WORLD_SIZE", e.shared(keySize))
	e.set("PET_NNODES", e.shared(keySize))
	if usesRendezvous(e.command, e.user) {
		// Its default is localhost, whatever the master's address.
		e.compose("PET_RDZV_ENDPOINT", "$(PET_MASTER_ADDR):$(PET_MASTER_PORT)")
	}
}

// isSingle reports whether a pod is known to be one process.
func isSingle(spec *gang.Spec, user map[string]corev1.EnvVar) bool {
	if own, ok := user["PET_NPROC_PER_NODE"]; ok {
		return own.Value == "1"
	}
	return spec.Procs == 1 && !spec.ClaimsProcs
}

func usesRendezvous(c command, user map[string]corev1.EnvVar) bool {
	backend, own := user["PET_RDZV_BACKEND"]
	return own && backend.Value != "static" || c.choosesRanks()
}

func torchAdvise(spec *gang.Spec, pod *corev1.Pod) (warnings []string) {
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		command, user := commandOf(c), userEntries(c.Env)
		if _, own := user["LOCAL_RANK"]; own || spec.Procs == 1 || !slices.Contains(spec.Counted, c.Name) || gang.Declared(&pod.ObjectMeta, gang.KeyProcs) {
			continue
		}
		if len(command.launches) == 0 && command.runsPython() {
			warnings = append(warnings, fmt.Sprintf("container %s starts one python for %d GPUs, so it has no LOCAL_RANK and some trainers would train alone in each pod: "+
				"start it with torchrun, or set %s if the script starts its own processes", gang.Quote(c.Name), spec.Procs, gang.KeyProcs))
		}
	}
	return warnings
}

func torchElasticEnv(e *env) {
	e.set("PET_NNODES", e.shared(keyNodes))
	e.set("PET_RDZV_BACKEND", literal("c10d"))
	e.set("PET_RDZV_ID", e.shared(keyJobID))
	e.set("PET_RDZV_ENDPOINT", e.shared(keyMasterEndpoint))
	if _, own := e.user["PET_RDZV_ENDPOINT"]; !own {
		e.set("PET_RDZV_CONF", annotation(annotationRendezvous))
	}
	e.set("PET_MAX_RESTARTS", literal(elasticRestarts))
	// A store that outlives a round still has the old workers' addresses, and the new ones hang on them.
	e.set("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", literal("1"))
}

// shareElastic gives each attempt an ID of its own, so that a store which outlives one does not mix two.
func shareElastic(v *values) {
	if v.Spec.Elastic() {
		v.put(keyNodes, fmt.Sprintf("%d:%d", min(v.Spec.MinSize, v.Size), v.Size))
		v.put(keyJobID, v.Spec.Name+"-"+v.Run+"-"+strconv.Itoa(v.Attempt))
	}
}

// shareSingle sets the variables of a pod that is one process, if all whose processes depend on claims turn out to be.
func shareSingle(v *values) {
	single := false
	for _, peer := range v.Peers {
		if peer != nil && peer.Spec.ClaimsProcs {
			if single = peer.Spec.Procs == 1; !single {
				return
			}
		}
	}
	if single {
		v.put(keyLocalRank, "0")
		v.put(keyLocalSize, "1")
	}
}

// torchAnnotate names the host of the store, which torchrun would guess by host
// name. The others wait longer than their default minute, as rank 0 may still be pulling its image.
func torchAnnotate(g *Gang, rank int, annotations map[string]string) {
	if !g.Spec.Elastic() {
		return
	}
	annotations[annotationRendezvous] = "is_host=0,read_timeout=300"
	if rank == 0 {
		annotations[annotationRendezvous] = "is_host=1"
	}
}

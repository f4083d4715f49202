package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// The modes cannot be mixed: the launcher takes PADDLE_TRAINER_ENDPOINTS over
// its master, and then counts two pods on one host as one node.
const (
	// paddleLauncher is for python -m paddle.distributed.launch.
	paddleLauncher = "launcher"
	// paddleDirect is what PaddleJob injected, for one process a pod.
	paddleDirect = "direct"
)

const (
	paddleServer = "ps"
	paddleHeter  = "heter"
	paddlePorts  = 20
)

const (
	keyTrainerCount        = gang.ValuePrefix + "paddle-trainer-count"
	keyTrainerHosts        = gang.ValuePrefix + "paddle-trainer-hosts"
	keyEndpoints           = gang.ValuePrefix + "paddle-endpoints-" // and a role
	annotationPaddleMaster = gang.StatusPrefix + "paddle-master"
)

func init() {
	register("paddle", &framework{
		variables: []string{
			"POD_IP", "PORT_RANGE", "PADDLE_MASTER", "PADDLE_NNODES", "PADDLE_RANK", "PADDLE_JOB_ID", "PADDLE_NPROC_PER_NODE", "PADDLE_RUN_MODE",
			"PADDLE_ELASTIC_LEVEL", "PADDLE_MAX_RESTART", "PADDLE_SERVERS_ENDPOINTS", "PADDLE_TRAINERS_ENDPOINTS",
			"TRAINING_ROLE", "PADDLE_TRAINING_ROLE", "PADDLE_TRAINER_ID", "PADDLE_PORT", "TRAINER_PORTS_NUM", "PADDLE_CURRENT_ENDPOINT",
			"PADDLE_TRAINERS", "PADDLE_TRAINERS_NUM", "PADDLE_TRAINER_ENDPOINTS", "PADDLE_PSERVERS_IP_PORT_LIST", "PADDLE_HETER_ENDPOINTS",
			"PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST", "PADDLE_NEXT_HETER_TRAINER_IP_PORT_LIST", "PADDLE_PREVIOUS_HETER_TRAINER_IP_PORT_LIST",
			"STAGE_ID", "STAGE_NUM", "PADDLE_STAGE_TRAINERS_NUM", "HETER_DEVICE_TYPE",
		},
		ranks:         []string{"PADDLE_RANK", "PADDLE_TRAINER_ID"},
		sizes:         []string{"PADDLE_NNODES"},
		addresses:     []string{"PADDLE_MASTER"},
		portVariables: []string{"PADDLE_PORT"},
		roles:         []role{{name: paddleServer}, {name: gang.DefaultRole}, {name: paddleHeter}},
		modes:         []string{paddleLauncher, paddleDirect},
		hostPorts:     paddlePorts,
		elastic:       true,
		settle:        paddleSettle,
		serves:        func(_ *gang.Spec, role string) bool { return role != gang.DefaultRole },
		listed:        func(spec *gang.Spec, _ string) bool { return paddleHasLists(spec) },
		longestList:   paddleLongestList,
		env:           paddleEnv,
		share:         paddleShare,
		annotate:      paddleAnnotate,
	})
}

func paddleHasLists(spec *gang.Spec) bool {
	return spec.Mode == paddleDirect || spec.HasRole(paddleServer)
}

func paddleSettle(spec *gang.Spec, pod *corev1.Pod) error {
	if spec.HasRole(paddleServer) {
		spec.Mode = cmp.Or(spec.Mode, paddleDirect)
	}
	spec.Mode = cmp.Or(spec.Mode, paddleLauncher)
	switch {
	case spec.HasRole(paddleHeter) && (spec.Mode != paddleDirect || !spec.HasRole(paddleServer)):
		return gang.KeyErrorf(gang.KeyRoles, "heter needs the role ps and %s: direct", gang.KeyMode)
	case spec.Elastic() && spec.Mode == paddleDirect:
		return gang.KeyErrorf(gang.KeyMinSize, "only paddle's launcher is elastic: write %s: launcher", gang.KeyMode)
	case spec.Elastic() && !namesEtcd(pod, spec):
		return gang.KeyErrorf(gang.KeyMinSize, "elastic paddle meets in an etcd of yours: set PADDLE_MASTER=etcd://host:port in env")
	}
	return nil
}

// namesEtcd asks only at admission. A cached pod may have lost its commands, and the answer cannot change.
func namesEtcd(pod *corev1.Pod, spec *gang.Spec) bool {
	const scheme = "etcd://"
	if pod.Annotations[gang.AnnotationGang] != "" {
		return true
	}
	if master := userVariable(pod, spec, "PADDLE_MASTER"); master != nil {
		return master.ValueFrom != nil || strings.HasPrefix(master.Value, scheme) || strings.HasPrefix(master.Value, "$(")
	}
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return strings.Contains(strings.Join(slices.Concat(c.Command, c.Args), " "), scheme)
	})
}

// paddleList is the variable that has a role's endpoints.
func paddleList(spec *gang.Spec, role string) string {
	switch direct := spec.Mode == paddleDirect; {
	case role == paddleHeter:
		return "PADDLE_HETER_ENDPOINTS"
	case role == paddleServer && direct:
		return "PADDLE_PSERVERS_IP_PORT_LIST"
	case role == paddleServer:
		return "PADDLE_SERVERS_ENDPOINTS"
	case direct:
		return "PADDLE_TRAINER_ENDPOINTS"
	}
	return "PADDLE_TRAINERS_ENDPOINTS"
}

func paddleLongestList(spec *gang.Spec, layout gang.Layout) (variable string, members int) {
	if !paddleHasLists(spec) {
		return "", 0
	}
	largest := slices.MaxFunc(layout, func(a, b gang.Role) int { return a.Count - b.Count })
	return paddleList(spec, largest.Name), largest.Count
}

func paddleEnv(e *env) {
	if paddleHasLists(e.Spec) {
		// A server finds its place by looking for the text POD_IP:PADDLE_PORT in the list.
		e.set("POD_IP", e.ownAddress())
		for _, r := range e.Spec.Layout(0) {
			e.set(paddleList(e.Spec, r.Name), e.shared(keyEndpoints+r.Name))
		}
	}
	switch {
	case e.Spec.Mode == paddleDirect:
		paddleDirectEnv(e)
	case e.Spec.HasRole(paddleServer):
		e.set("PADDLE_RUN_MODE", literal("ps"))
		e.set("PADDLE_JOB_ID", literal(e.Spec.Name))
	default:
		paddleCollectiveEnv(e)
	}
}

func paddleDirectEnv(e *env) {
	trainingRole := map[string]string{paddleServer: "PSERVER", gang.DefaultRole: "TRAINER", paddleHeter: "HETER_TRAINER"}[e.Spec.Role]
	e.twins(literal(trainingRole), anyValue, "TRAINING_ROLE", "PADDLE_TRAINING_ROLE")
	e.set("PADDLE_TRAINER_ID", annotation(annotationIndex))
	e.set("PADDLE_TRAINERS_NUM", e.shared(keyTrainerCount))
	e.set("PADDLE_TRAINERS", e.shared(keyTrainerHosts))
	e.set("PADDLE_PORT", literal(e.port()))
	e.set("TRAINER_PORTS_NUM", literal(strconv.Itoa(cmp.Or(len(e.Ports), paddlePorts))))
	e.compose("PADDLE_CURRENT_ENDPOINT", "$(POD_IP):$(PADDLE_PORT)")
	if e.Spec.HasRole(paddleHeter) {
		paddleStageEnv(e)
	}
}

// paddleStageEnv describes a pipeline of two stages: the workers, and then the heter trainers.
func paddleStageEnv(e *env) {
	_, workers := e.Spec.Layout(0).Span(gang.DefaultRole)
	_, heters := e.Spec.Layout(0).Span(paddleHeter)
	e.set("PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST", e.shared(keyEndpoints+paddleHeter))
	e.set("STAGE_NUM", literal("2"))
	e.set("PADDLE_STAGE_TRAINERS_NUM", literal(fmt.Sprintf("[%d,%d]", workers, heters)))
	switch e.Spec.Role {
	case gang.DefaultRole:
		e.set("STAGE_ID", literal("1"))
		e.set("PADDLE_NEXT_HETER_TRAINER_IP_PORT_LIST", e.shared(keyEndpoints+paddleHeter))
	case paddleHeter:
		device := "cpu"
		if e.Spec.HasGPUs {
			device = "gpu"
		}
		e.set("STAGE_ID", literal("2"))
		e.set("PADDLE_PREVIOUS_HETER_TRAINER_IP_PORT_LIST", e.shared(keyEndpoints+gang.DefaultRole))
		e.set("HETER_DEVICE_TYPE", literal(device))
	}
}

func paddleCollectiveEnv(e *env) {
	e.set("PADDLE_RUN_MODE", literal("collective"))
	e.set("PADDLE_NPROC_PER_NODE", e.procs())
	if len(e.Ports) > 2 {
		// The first port is the master's. The launcher probes before it binds, so pods on one host need ranges of their own.
		e.set("PORT_RANGE", literal(fmt.Sprintf("%d:%d", e.Ports[1], e.Ports[len(e.Ports)-1])))
	}
	// The master's server starts only where PADDLE_MASTER names POD_IP or 127.0.0.1.
	address, master := e.ownAddress(), e.shared(keyMasterEndpoint)
	if e.Spec.Address == gang.DNS {
		address, master = podIP(), annotation(annotationPaddleMaster)
	}
	e.set("POD_IP", address)
	if e.Spec.Elastic() {
		e.set("PADDLE_JOB_ID", e.shared(keyJobID))
		e.set("PADDLE_NNODES", e.shared(keyNodes))
		e.set("PADDLE_ELASTIC_LEVEL", literal("1"))
		e.set("PADDLE_MAX_RESTART", literal(elasticRestarts))
		return
	}
	e.set("PADDLE_JOB_ID", literal(e.Spec.Name))
	e.set("PADDLE_NNODES", e.shared(keySize))
	e.set("PADDLE_MASTER", master)
	e.set("PADDLE_RANK", rank())
}

func paddleShare(v *values) {
	shareElastic(v)
	if !paddleHasLists(v.Spec) {
		return
	}
	layout := v.Spec.Layout(v.Size)
	for _, r := range layout {
		v.putList(keyEndpoints+r.Name, paddleList(v.Spec, r.Name), v.joined(r.Name, (*Peer).endpoint))
	}
	if v.Spec.Mode == paddleDirect {
		_, trainers := layout.Span(gang.DefaultRole)
		v.put(keyTrainerCount, strconv.Itoa(trainers))
		v.putList(keyTrainerHosts, "PADDLE_TRAINERS", v.joined(gang.DefaultRole, (*Peer).host))
	}
}

func paddleAnnotate(g *Gang, rank int, annotations map[string]string) {
	master := g.master()
	if master == nil || g.Spec.Address != gang.DNS || paddleHasLists(g.Spec) {
		return
	}
	annotations[annotationPaddleMaster] = master.endpoint()
	if rank == 0 {
		annotations[annotationPaddleMaster] = "127.0.0.1:" + master.port()
	}
}

package wire

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

const mpiLauncher = "launcher"

// podInterface is what container runtimes call a pod's first network interface.
const podInterface = "eth0"

const (
	keyHostfile      = gang.ValuePrefix + "mpi-hostfile"
	keyHydraHostfile = gang.ValuePrefix + "mpi-hostfile-hydra"
	keySSHConfig     = gang.ValuePrefix + "mpi-ssh-config"
	keySlots         = gang.ValuePrefix + "mpi-slots"
)

// sshDefaults ends the ssh_config. Retries cover a worker whose sshd is not up
// yet, and the includes bring back the files that ssh -F turns off.
const sshDefaults = `Host *
Include ~/.ssh/config
Include /etc/ssh/ssh_config
ConnectionAttempts 300
`

// mpiSettings is the launcher's variables for Open MPI 4, Open MPI 5, MPICH and Intel MPI.
// Only the launcher has the ssh_config, so daemons must not start each other.
func mpiSettings() []corev1.EnvVar {
	const hostfile, hydra, ssh = MountPath + "/hostfile", MountPath + "/hostfile.hydra", "-F " + MountPath + "/ssh_config"
	return []corev1.EnvVar{
		{Name: "OMPI_MCA_orte_default_hostfile", Value: hostfile},
		{Name: "OMPI_MCA_orte_keep_fqdn_hostnames", Value: "true"},
		{Name: "OMPI_MCA_plm_rsh_args", Value: ssh},
		{Name: "OMPI_MCA_plm_rsh_no_tree_spawn", Value: "true"},
		{Name: "PRTE_MCA_prte_default_hostfile", Value: hostfile},
		{Name: "PRTE_MCA_prte_keep_fqdn_hostnames", Value: "true"},
		{Name: "PRTE_MCA_plm_ssh_args", Value: ssh},
		{Name: "PRTE_MCA_plm_ssh_no_tree_spawn", Value: "true"},
		{Name: "HYDRA_HOST_FILE", Value: hydra},
		{Name: "HYDRA_LAUNCHER_EXTRA_ARGS", Value: ssh},
		{Name: "I_MPI_HYDRA_HOST_FILE", Value: hydra},
		{Name: "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", Value: ssh},
	}
}

func init() {
	variables := []string{"I_MPI_PERHOST", "HYDRA_IFACE", "I_MPI_HYDRA_IFACE"}
	for _, setting := range mpiSettings() {
		variables = append(variables, setting.Name)
	}
	register("mpi", &framework{
		variables: variables,
		roles:     []role{{name: mpiLauncher, single: true}, {name: gang.DefaultRole}},
		settle:    mpiSettle,
		advise:    mpiAdvise,
		serves:    func(spec *gang.Spec, role string) bool { return role != mpiLauncher && spec.HasRole(mpiLauncher) },
		listed:    func(_ *gang.Spec, role string) bool { return role != mpiLauncher },
		env:       mpiEnv,
		share:     mpiShare,
	})
}

// mpiSettle keeps the hostfile from deadlocking. A pod gets no IP before its
// volumes are mounted, so a pod that mounts the file cannot be in it by pod IP.
// A launcher is not in it. Without one, rank 0 launches and every pod mounts it.
func mpiSettle(spec *gang.Spec, pod *corev1.Pod) error {
	decides := gang.SuccessLeader
	switch {
	case !spec.HasRole(gang.DefaultRole):
		return gang.KeyErrorf(gang.KeyRoles, "mpi needs workers, as in launcher=1,worker=4")
	case spec.HasRole(mpiLauncher):
		decides = mpiLauncher
	case spec.Address == gang.PodIP && gang.Declared(&pod.ObjectMeta, gang.KeyAddress):
		return gang.KeyErrorf(gang.KeyAddress, "with pod-ip, mpi needs the role launcher, as a pod gets no IP until its hostfile is written: add the role, or write dns")
	case spec.Address == gang.PodIP:
		spec.Address = gang.DNS
	}
	if !gang.Declared(&pod.ObjectMeta, gang.KeySuccess) {
		spec.Success = decides
	}
	return nil
}

func mpiAdvise(spec *gang.Spec, pod *corev1.Pod) []string {
	sharesAddress := spec.Address == gang.NodeIP || pod.Spec.HostNetwork
	if !sharesAddress || len(spec.Hosts) > 0 || pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAntiAffinity != nil {
		return nil
	}
	return []string{"mpirun takes members with one node's address for one host: keep them apart with podAntiAffinity"}
}

func mpiEnv(e *env) {
	if e.Spec.Role != mpiLauncher && e.Spec.HasRole(mpiLauncher) {
		return
	}
	e.files = []file{{keyHostfile, "hostfile"}, {keyHydraHostfile, "hostfile.hydra"}, {keySSHConfig, "ssh_config"}}
	for _, setting := range mpiSettings() {
		e.set(setting.Name, setting)
	}
	e.set("I_MPI_PERHOST", e.shared(keySlots))
	if !e.hostNetwork {
		// Hydra's workers call back to the launcher's bare host name, unless it is told to give an interface's address.
		e.set("HYDRA_IFACE", literal(podInterface))
		e.set("I_MPI_HYDRA_IFACE", literal(podInterface))
	}
}

func mpiShare(v *values) {
	lines := func(line func(*Peer) string) string { return strings.Join(v.each(gang.DefaultRole, line), "") }
	hostfile := lines(func(p *Peer) string { return fmt.Sprintf("%s slots=%d\n", p.Address, p.Spec.Procs) })
	v.put(keyHostfile, hostfile)
	if hostfile == "" {
		return
	}
	v.put(keyHydraHostfile, lines(func(p *Peer) string { return net.JoinHostPort(p.Address, strconv.Itoa(p.Spec.Procs)) + "\n" }))
	v.put(keySSHConfig, lines(sshHost)+sshDefaults)
	first, _ := v.Spec.Layout(v.Size).Span(gang.DefaultRole)
	v.put(keySlots, strconv.Itoa(v.peer(first).Spec.Procs))
}

// sshHost sends ssh to a worker's first host port, as port 22 of a node is the node's own.
func sshHost(p *Peer) string {
	if len(p.Ports) == 0 {
		return ""
	}
	return fmt.Sprintf("Host %s\nPort %d\n", p.Address, p.Ports[0])
}

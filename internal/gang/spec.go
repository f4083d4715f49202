package gang

import (
	"slices"
	"time"
)

// Spec is what a pod's muster.dev keys say, with the defaults that the pod
// alone determines. What depends on the owner is left zero. The pods of one template
// share a Spec, found by its JSON: so it has only exported fields, and none that tells them apart.
type Spec struct {
	// Name is the gang's name, with Auto resolved to the controller's.
	Name string
	// Auto reports that the gang is named after its one controller.
	Auto bool
	// Size is the declared size or the sum of Roles; 0 takes it from the owner.
	Size int
	// MinSize is 0 unless the gang is elastic.
	MinSize int
	// Roles is empty when all members are workers. Ranks follow its order.
	Roles []Role
	// Group is the gang's number in a sweep or a set of replicas, or empty.
	Group string
	// Operated reports that an operator restarts and ends the pods, and OperatorWires that it also tells them of each other.
	Operated, OperatorWires bool

	// The fields from Role to Segment describe one pod, and may differ among members.
	Role  string
	Procs int
	// HasGPUs reports that a wired container asks for an accelerator or has a claim.
	HasGPUs bool
	// ClaimsProcs reports that Procs also counts the GPUs of ResourceClaims, and so is final only with the
	// Binding. RequestedGPUs are then the others.
	ClaimsProcs   bool
	RequestedGPUs int
	// Containers are wired; the first declares the ports. Counted decide whether the pod is done.
	Containers []string
	Counted    []string
	// Vital are the other containers whose crash is a loss, and Awaited those that may finish once the counted are done.
	Vital, Awaited []string
	HostPorts      int
	// Segment is zero for a role that may lie anywhere.
	Segment Segment

	Framework Framework
	// Mode chooses among a framework's sets of variables, where it has several.
	Mode    string
	Address Address
	// Named reports that the pods' own host names must resolve, whatever the address.
	Named bool
	// Hosts has one kubernetes.io/hostname value a rank, or is empty.
	Hosts          []string
	Topology       string
	PreferTopology []string
	// Preemptible reports that the gang may run in room that is kept for others, and gives way to any of them.
	Preemptible bool

	// Success is SuccessAll, SuccessLeader or a role's name.
	Success string
	// OnFailure is empty when the owner decides the default.
	OnFailure OnFailure
	// MaxRestarts is nil when the owner decides the default.
	MaxRestarts *int
	Cleanup     Cleanup
	// TTL is nil when only the record expires.
	TTL        *time.Duration
	MaxRuntime time.Duration
	// RuntimeFromPod reports that MaxRuntime is this pod's activeDeadlineSeconds, not the gang's key.
	RuntimeFromPod bool
	OnTimeout      OnTimeout
	// CrashGrace is 0 for each pod's own grace period, and StartTimeout for the server's.
	CrashGrace, StartTimeout time.Duration
	AssembleTimeout          time.Duration
	// Window is nil for a gang that may always run.
	Window *Window
	// Progress is nil for a gang that is not polled.
	Progress     *Probe
	StallTimeout time.Duration
}

// NoIndex is the index of a pod that takes whichever rank is free.
const NoIndex = -1

// The limits of what Muster accepts.
const (
	// MaxSize is the most pods in a gang.
	MaxSize = 8192
	// MaxSweep is the most pods in all the gangs of one workload.
	MaxSweep = 100_000
	// MaxRoles is the most roles in a gang.
	MaxRoles = 64
	// MaxHostPorts is the largest block of host ports for one pod.
	MaxHostPorts = 1000
	// MaxWired is the most containers of a pod that are wired.
	MaxWired = 64
	// MaxProcs is the most processes in a pod.
	MaxProcs = 4096
)

// DefaultFramework is wired where the framework key is absent.
const DefaultFramework Framework = "pytorch"

// NoFramework has only the variables that every member gets.
const NoFramework Framework = "none"

// DefaultAssembleTimeout is how long a gang waits for its members before it reports them missing.
const DefaultAssembleTimeout = 10 * time.Minute

// StopDeadline is the activeDeadlineSeconds with which Muster has the kubelet stop a pod and keep its logs.
const StopDeadline = 1

// DefaultRole is the role of every member of a gang that declares none.
const DefaultRole = "worker"

// Role is a named part of a gang.
type Role struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// Segment keeps each Ranks consecutive ranks in one domain of a node label.
type Segment struct {
	Ranks int
	Label string
}

// Framework names a set of variables to inject.
type Framework string

// Address is how members find each other.
type Address string

// The values of the address key.
const (
	PodIP  Address = "pod-ip"
	NodeIP Address = "node-ip"
	DNS    Address = "dns"
)

// The values of the success key, besides a role's name.
const (
	SuccessAll    = "all"
	SuccessLeader = "leader"
)

// OnFailure is what the loss of a member leads to.
type OnFailure string

// The values of the on-failure key.
const (
	Fail    OnFailure = "fail"
	Restart OnFailure = "restart"
	Replace OnFailure = "replace"
	// LeftToOwner is no value of the key, but the policy of every operator's gang.
	LeftToOwner OnFailure = "owner"
)

// OnTimeout is what reaching max-runtime leads to.
type OnTimeout string

// The values of the on-timeout key.
const (
	TimeoutFails    OnTimeout = "fail"
	TimeoutRequeues OnTimeout = "requeue"
)

// Cleanup says which pods are deleted at the end.
type Cleanup string

// The values of the cleanup key.
const (
	CleanupRunning   Cleanup = "running"
	CleanupAll       Cleanup = "all"
	CleanupNone      Cleanup = "none"
	CleanupOnSuccess Cleanup = "on-success"
	CleanupOnFailure Cleanup = "on-failure"
)

// Probe is where rank 0 reports its progress.
type Probe struct {
	Port int
	// Path starts with a slash.
	Path string
}

// Elastic reports whether the gang may run with fewer members than its size.
func (s *Spec) Elastic() bool { return s.MinSize > 0 }

// Layout is the roles of a gang of the given size, in rank order.
func (s *Spec) Layout(size int) Layout {
	if len(s.Roles) == 0 {
		return Layout{{Name: DefaultRole, Count: size}}
	}
	if s.Roles[len(s.Roles)-1].Count > 0 {
		return s.Roles
	}
	// The last role has the pods that the others leave.
	roles := slices.Clone(s.Roles)
	for i := range roles {
		if roles[i].Count = min(roles[i].Count, size); i == len(roles)-1 {
			roles[i].Count = size
		}
		size -= roles[i].Count
	}
	return roles
}

// HasRole reports whether the gang has members of a role.
func (s *Spec) HasRole(role string) bool {
	return slices.Contains(s.roleNames(), role)
}

// Layout maps between ranks in the gang and indexes in a role.
type Layout []Role

// Span is the first rank of a role and the number of its members, which is 0 for an unknown role.
func (l Layout) Span(role string) (first, count int) {
	for _, r := range l {
		if r.Name == role {
			return first, r.Count
		}
		first += r.Count
	}
	return first, 0
}

// At is the role of a rank and its index there. The role is empty past the last rank.
func (l Layout) At(rank int) (role string, index int) {
	for _, r := range l {
		if rank < r.Count {
			return r.Name, rank
		}
		rank -= r.Count
	}
	return "", rank
}

// NeedsNames reports whether the pods get a subdomain, and the gang a headless Service.
func (s *Spec) NeedsNames() bool { return s.Address == DNS || s.Named }

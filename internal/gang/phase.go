package gang

// Phase is where a gang stands. docs/design.md draws the transitions.
type Phase string

// The phases of a gang.
const (
	Assembling Phase = "Assembling"
	Queued     Phase = "Queued"
	Starting   Phase = "Starting"
	Running    Phase = "Running"
	Restarting Phase = "Restarting"
	Succeeded  Phase = "Succeeded"
	Failed     Phase = "Failed"
	Invalid    Phase = "Invalid"
)

// Phases lists every phase.
func Phases() []Phase {
	return []Phase{Assembling, Queued, Starting, Running, Restarting, Succeeded, Failed, Invalid}
}

// Ended reports whether the run has its outcome.
func (p Phase) Ended() bool { return p == Succeeded || p == Failed }

// Active reports whether the members of the current attempt are bound or being bound.
func (p Phase) Active() bool { return p == Starting || p == Running }

// Reason says why a gang is in its phase. It is also the reason of the event,
// and a heading in docs/troubleshooting.md. The groups below go by the usual
// phase: Suspended, ListTooLong and BindFailed are also given in others.
type Reason string

// Why a gang is Assembling.
const (
	ReasonMembersMissing  Reason = "MembersMissing"
	ReasonAssembleTimeout Reason = "AssembleTimeout"
	ReasonForeignGate     Reason = "ForeignGate"
	ReasonVolumeMissing   Reason = "VolumeMissing"
	ReasonClaimMissing    Reason = "ResourceClaimMissing"
	ReasonVolumeUnbound   Reason = "VolumeUnbound"
	ReasonEarlierRun      Reason = "EarlierRun"
	ReasonSuspended       Reason = "Suspended"
	ReasonGaveWay         Reason = "GaveWay"
)

// Why a gang is Invalid. All but ListTooLong are also given to a running gang, which carries on.
const (
	ReasonBadSetting      Reason = "BadSetting"
	ReasonMembersDisagree Reason = "MembersDisagree"
	ReasonDuplicateRank   Reason = "DuplicateRank"
	ReasonRankOutOfRange  Reason = "RankOutOfRange"
	ReasonExtraMembers    Reason = "ExtraMembers"
	ReasonSecondOwner     Reason = "SecondOwner"
	ReasonListTooLong     Reason = "ListTooLong"
)

// Why the API server keeps a gang from running. These are only ever events.
const (
	ReasonNameTaken      Reason = "NameTaken"
	ReasonRecordRefused  Reason = "RecordRefused"
	ReasonServiceRefused Reason = "ServiceRefused"
)

// Why a gang is Queued.
const (
	ReasonNoRoom             Reason = "NoRoom"
	ReasonNeverFits          Reason = "NeverFits"
	ReasonBehindOthers       Reason = "BehindOthers"
	ReasonNamespaceCap       Reason = "NamespaceCap"
	ReasonCannotBorrow       Reason = "CannotBorrow"
	ReasonPreempting         Reason = "Preempting"
	ReasonOutsideWindow      Reason = "OutsideWindow"
	ReasonSchedulerRefused   Reason = "SchedulerRefused"
	ReasonVolumeProvisioning Reason = "VolumeProvisioning"
	ReasonNoScheduler        Reason = "NoScheduler"
)

// Why a gang is Starting, Running or Succeeded.
const (
	ReasonPlaced    Reason = "Placed"
	ReasonStarted   Reason = "Started"
	ReasonReplacing Reason = "Replacing"
	ReasonResized   Reason = "Resized"
	ReasonFinishing Reason = "Finishing"
	ReasonCompleted Reason = "Completed"
)

// Why a gang is Restarting or Failed.
const (
	ReasonMemberFailed   Reason = "MemberFailed"
	ReasonMemberDeleted  Reason = "MemberDeleted"
	ReasonMemberEvicted  Reason = "MemberEvicted"
	ReasonMemberRejected Reason = "MemberRejected"
	ReasonNodeLost       Reason = "NodeLost"
	ReasonNodeUnhealthy  Reason = "NodeUnhealthy"
	ReasonBindFailed     Reason = "BindFailed"
	ReasonStartTimeout   Reason = "StartTimeout"
	ReasonReplaceTimeout Reason = "ReplaceTimeout"
	ReasonStalled        Reason = "Stalled"
	ReasonMaxRuntime     Reason = "MaxRuntimeExceeded"
	ReasonOwnerFailed    Reason = "OwnerFailed"
	ReasonPreempted      Reason = "Preempted"
	ReasonWindowClosed   Reason = "WindowClosed"
	ReasonScaled         Reason = "Scaled"
	ReasonNewRevision    Reason = "NewRevision"
	ReasonOwnerRestarted Reason = "OwnerRestarted"
)

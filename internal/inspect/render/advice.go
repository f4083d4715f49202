package render

import (
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
)

// advice is the short form of docs/troubleshooting.md. It is empty where nothing needs doing.
var advice = map[gang.Reason]string{
	gang.ReasonMembersMissing:  "Wait for the owner to create the other pods. If it does not, its events say why.",
	gang.ReasonAssembleTimeout: "Look for FailedCreate in the events (often a quota), and check that muster.dev/size matches the pods that are made.",
	gang.ReasonForeignGate:     "Ask the controller that owns the other scheduling gate why it holds the pods.",
	gang.ReasonEarlierRun:      "Wait for the garbage collector, or delete the pod that is named.",
	gang.ReasonClaimMissing:    "Create the ResourceClaim, ResourceClaimTemplate or DeviceClass that is named, or correct its name.",
	gang.ReasonVolumeMissing:   "Create the PersistentVolumeClaim that is named, or correct its name in the pod template.",
	gang.ReasonVolumeUnbound:   "Correct the claim's storageClassName, or add volumes that match it. `kubectl describe pvc` says more.",
	gang.ReasonSuspended:       "Somebody else suspended the Job, and Muster never resumes it for them. Set spec.suspend to false.",
	gang.ReasonGaveWay:         "Wait for the other gang, or raise the namespace's quota to hold both.",

	gang.ReasonBadSetting:      "Correct the key that is named, then delete the workload and apply it again.",
	gang.ReasonMembersDisagree: "Give all members the same value, or another gang name to those that do not belong. Then apply them again.",
	gang.ReasonDuplicateRank:   "Delete one of the two pods, or give it a rank or a role of its own.",
	gang.ReasonRankOutOfRange:  "Ranks count from 0 within each role. Correct the rank or the size.",
	gang.ReasonExtraMembers:    "Delete the extra pods, give them another gang name, or raise muster.dev/size.",
	gang.ReasonSecondOwner:     "Delete or rename one of the owners, or name the gang instead of using auto.",
	gang.ReasonListTooLong:     "Use shorter addresses (pod-ip), fewer processes a pod, or a framework that needs no list of peers.",
	gang.ReasonNameTaken:       "Rename the gang, or the ConfigMap that has its record's name.",
	gang.ReasonRecordRefused:   "Make room for one more ConfigMap in the namespace's quota, or exempt Muster from the policy that refuses it.",

	gang.ReasonServiceRefused: "Make room for one more Service in the namespace's quota, or use muster.dev/address: pod-ip.",

	gang.ReasonNoRoom:             "Wait. `muster nodes` shows who holds the GPUs, and `muster update GANG --max-runtime TIME` lets a short run start in a gap.",
	gang.ReasonNeverFits:          "It would not fit even in an empty cluster. Ask for less, check its selectors and tolerations, or add nodes.",
	gang.ReasonBehindOthers:       "Wait. With `muster update GANG --max-runtime TIME` it can start at once if it will end before the gang ahead needs the room.",
	gang.ReasonNamespaceCap:       "Wait for another gang of this team to end, or ask the operator for a higher cap.",
	gang.ReasonCannotBorrow:       "Wait until it fits its team's guarantee, or remove the PodDisruptionBudget that is named.",
	gang.ReasonPreempting:         "Wait while the evicted pods terminate.",
	gang.ReasonOutsideWindow:      "Wait for the window. Without CRON_TZ= its times are UTC.",
	gang.ReasonSchedulerRefused:   "Look at what kube-scheduler objects to: usually a volume, a resource claim or another pod's anti-affinity.",
	gang.ReasonVolumeProvisioning: "Wait. If the volume does not come, `kubectl describe pvc` has the provisioner's events.",
	gang.ReasonNoScheduler:        "No scheduler takes the pods. `muster check` says how to mend that.",

	gang.ReasonPlaced:    "",
	gang.ReasonStarted:   "",
	gang.ReasonReplacing: "Wait for the new pod. If none comes, the owner's events say why.",
	gang.ReasonResized:   "",
	gang.ReasonFinishing: "Wait, or name the containers that count in muster.dev/containers so that the others are stopped at once.",
	gang.ReasonCompleted: "",

	gang.ReasonMemberFailed:   "Read its log: `muster logs GANG`.",
	gang.ReasonMemberDeleted:  "Find out who deleted the pod. To stop a gang, delete or suspend its owner.",
	gang.ReasonMemberEvicted:  "If the node was short of memory or disk, request what the pod uses. A drain needs nothing from you.",
	gang.ReasonMemberRejected: "The kubelet had no room for the pod. If this repeats, look at the node's device plugin.",
	gang.ReasonNodeLost:       "Tell the operator about the node.",
	gang.ReasonNodeUnhealthy:  "Wait: it starts again without that node, at no cost.",
	gang.ReasonBindFailed:     "Look for an admission policy that refuses bindings, and at the API server's health.",
	gang.ReasonStartTimeout:   "Mend what kept the container from starting: usually its image, a Secret or a volume. If it was only slow, raise muster.dev/start-timeout.",
	gang.ReasonReplaceTimeout: "No pod took the vacant rank in time. The owner's events say why.",
	gang.ReasonStalled:        "See where the ranks stopped: `muster logs GANG --all-ranks --tail 20`. If they were only slow, raise muster.dev/stall-timeout.",
	gang.ReasonMaxRuntime:     "Submit it with a higher muster.dev/max-runtime, or write checkpoints and set muster.dev/on-timeout: requeue.",
	gang.ReasonOwnerFailed:    "The owner gave up by its own rules. `kubectl describe` of it names the rule.",
	gang.ReasonOwnerRestarted: "Wait: the operator makes new pods, and the gang keeps its room. If a pod crashed, read its log: `muster logs GANG`.",
	gang.ReasonPreempted:      "Wait: it is back in the queue at no cost. A higher PriorityClass protects it, or against a reclaim its team's guarantee.",
	gang.ReasonWindowClosed:   "",
	gang.ReasonScaled:         "",
	gang.ReasonNewRevision:    "",
}

func advise(g *inspect.Gang, now time.Time) string {
	// A running Muster writes a record within a second or so.
	const late = 10 * time.Second
	if g.Reason == "" && now.Sub(g.Metadata.Created) > late {
		return "Muster is down, is newer than this command, or cannot write the record. Read the events, and run `muster check`."
	}
	return strings.ReplaceAll(advice[g.Reason], "GANG", g.Metadata.Name+" -n "+g.Metadata.Namespace)
}

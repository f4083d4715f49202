package webhook

import (
	"github.com/muster/muster/internal/workload"
)

const (
	annotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	annotationSafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// deterAutoscalers keeps consolidation from evicting a member, which would restart its whole gang.
// A service would pin its nodes for ever, and a pod that has either annotation has made its own choice.
func (m *member) deterAutoscalers() {
	_, karpenter := m.annotations[annotationDoNotDisrupt]
	_, clusterAutoscaler := m.annotations[annotationSafeToEvict]
	if !karpenter && !clusterAutoscaler && !workload.IsService(workload.OwnerOf(m.admitted)) {
		m.annotations[annotationDoNotDisrupt], m.annotations[annotationSafeToEvict] = "true", "false"
	}
}

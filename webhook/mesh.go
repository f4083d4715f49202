package webhook

import (
	"fmt"

	"github.com/muster/muster/internal/gang"
)

// meshProblems refuses a gang that would hold its GPUs while its members try in vain to reach each other.
// A Service of the user's own may list their ports. Muster does not take a pod out of the mesh by itself.
func (o Options) meshProblems(m *member, size int) gang.Problems {
	ownService := m.spec.Address == gang.DNS && m.subdomain != gang.ServiceName(m.spec.Name)
	if o.Cluster == nil || size == 1 || m.spec.Framework == gang.NoFramework || ownService {
		return nil
	}
	if policy := o.Cluster.StrictMesh(m.admitted); policy != "" {
		return gang.Problems{fmt.Errorf(`the members could not reach each other, because Istio's PeerAuthentication %s is STRICT: `+
			`label the pod template sidecar.istio.io/inject: "false", or give these pods a PERMISSIVE PeerAuthentication`, policy)}
	}
	return nil
}

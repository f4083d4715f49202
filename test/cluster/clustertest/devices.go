package clustertest

import (
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
)

// WithDeviceNodes is WithNodes for nodes whose 8 GPUs are devices of cluster.GPUDriver.
func (s *Scope) WithDeviceNodes(n int) *Scope {
	s.T.Helper()
	s.Nodes = s.AddNodes(s.Node("n").GPUs(0).Nodes(n)...)
	s.Must(s.AddDevices(s.T.Context(), cluster.GPUDriver, 8, s.Nodes...))
	return s
}

// GPUTemplate names a template for n of those GPUs, to give to PodBuilder.Claim.
func (s *Scope) GPUTemplate(n int) string {
	s.T.Helper()
	template := cluster.NewClaimTemplate(s.Namespace, fmt.Sprint("gpus-", n), cluster.GPUDriver.Request(n))
	s.Must(client.IgnoreAlreadyExists(s.Objects.Create(s.T.Context(), template)))
	return template.Name
}

// Claims lists the ResourceClaims whose names have a prefix. One from a template begins with its pod's name.
func (s *Scope) Claims(prefix string) (claims []*resourcev1.ResourceClaim) {
	s.T.Helper()
	var list resourcev1.ResourceClaimList
	s.Must(s.Objects.List(s.T.Context(), &list, client.InNamespace(s.Namespace)))
	for i := range list.Items {
		if strings.HasPrefix(list.Items[i].Name, prefix) {
			claims = append(claims, &list.Items[i])
		}
	}
	return claims
}

// HoldDevices checks that those claims have n devices allocated between them.
func (s *Scope) HoldDevices(prefix string, n int) func() error {
	return func() error {
		held := 0
		for _, claim := range s.Claims(prefix) {
			held += cluster.AllocatedDevices(claim)
		}
		if held != n {
			return fmt.Errorf("the claims %s* hold %d devices, want %d", prefix, held, n)
		}
		return nil
	}
}

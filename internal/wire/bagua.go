package wire

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// Bagua's operator injected the env:// four and wrote launcher flags into the
// command. Its launcher is a fork of torchrun, so PET_* stands in for the flags.
func init() {
	f := torch()
	f.settle = baguaSettle
	register("bagua", f)
}

// baguaSettle gives elastic members names that resolve. The fork is older than PET_LOCAL_ADDR, and advertises the host name.
func baguaSettle(spec *gang.Spec, pod *corev1.Pod) error {
	spec.Named = spec.Elastic() && !pod.Spec.HostNetwork
	return nil
}

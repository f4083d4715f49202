package operator

import (
	"fmt"

	"github.com/muster/muster/test/cluster/binaries"
)

// The operators, in the versions that the manual names.
var (
	JobSet = &Operator{
		Release: binaries.Release{Name: "jobset", Module: "sigs.k8s.io/jobset", Version: "v0.12.0"},
		crds:    "config/components/crd/bases/*.yaml", webhooks: "config/components/webhook/manifests.yaml",
		podLabel: "jobset.sigs.k8s.io/jobset-name", configuration: "config.jobset.x-k8s.io/v1alpha1",
	}
	LeaderWorkerSet = &Operator{
		Release: binaries.Release{Name: "lws", Module: "sigs.k8s.io/lws", Version: "v0.10.0", Package: "cmd"},
		crds:    "config/crd/bases/*.yaml", webhooks: "config/webhook/manifests.yaml",
		podLabel: "leaderworkerset.sigs.k8s.io/name", configuration: "config.lws.x-k8s.io/v1alpha1",
	}
	KubeRay = &Operator{
		Release: binaries.Release{Name: "ray-operator", Module: "github.com/ray-project/kuberay/ray-operator", Version: "v1.7.3"},
		crds:    "config/crd/bases/*.yaml",
		flags: func(p ports) []string {
			return []string{"--metrics-addr=0", "--enable-leader-election=false", p.healthFlag()}
		},
	}
	Training = &Operator{
		Release: binaries.Release{Name: "training-operator", Module: "github.com/kubeflow/training-operator", Version: "v1.9.4", Package: "cmd/training-operator.v1"},
		crds:    "manifests/base/crds/*_pytorchjobs.yaml", webhooks: "manifests/base/webhook/manifests.yaml",
		rotator: &rotator{"kubeflow", "training-operator-webhook-cert", "validator.training-operator.kubeflow.org"},
		flags: func(p ports) []string {
			return []string{"--metrics-bind-address=0", "--enable-scheme=pytorchjob", p.healthFlag(), fmt.Sprint("--webhook-server-port=", p.webhook)}
		},
	}
	MPI = &Operator{
		Release: binaries.Release{Name: "mpi-operator", Module: "github.com/kubeflow/mpi-operator", Version: "v0.8.2", Package: "cmd/mpi-operator"},
		crds:    "manifests/base/*_mpijobs.yaml", probe: "http://127.0.0.1:8080/healthz",
		flags: func(ports) []string { return []string{"--lock-namespace=default"} },
	}
	// Trainer needs JobSet.
	Trainer = &Operator{
		Release: binaries.Release{Name: "trainer", Module: "github.com/kubeflow/trainer/v2", Version: "v2.0.0", Package: "cmd/trainer-controller-manager"},
		crds:    "manifests/base/crds/trainer*.yaml", webhooks: "manifests/base/webhook/manifests.yaml",
		rotator: &rotator{"kubeflow-system", "kubeflow-trainer-webhook-cert", "validator.trainer.kubeflow.org"},
		flags: func(p ports) []string {
			return []string{p.healthFlag(), fmt.Sprint("--webhook-server-port=", p.webhook)}
		},
	}

	All = []*Operator{JobSet, LeaderWorkerSet, KubeRay, Training, MPI, Trainer}
)

const configurationFile = "configuration.yaml"

// configurationText is in the format that JobSet and LeaderWorkerSet share.
const configurationText = `apiVersion: %s
kind: Configuration
webhook: {host: 127.0.0.1, port: %d, certDir: %q}
health: {healthProbeBindAddress: "127.0.0.1:%d"}
metrics: {bindAddress: "0"}
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
`

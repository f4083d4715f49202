//go:build e2e

package e2e

import (
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/test/e2e/rig"
)

// An environment is one of the conda environments of install-deps.sh.
type environment string

const (
	pytorch    environment = "pytorch"
	lightning  environment = "lightning"
	jax        environment = "jax"
	tensorflow environment = "tensorflow"
	xgboost    environment = "xgboost"
	mpi        environment = "mpi"
	mpich      environment = "mpich"
)

var environments = []environment{pytorch, lightning, jax, tensorflow, xgboost, mpi, mpich}

func (e environment) dir() string { return filepath.Join(cacheDir(), string(e)) }

// image is almost empty: importing gigabytes into each node would take minutes,
// so the environment and the host's /usr are mounted instead.
func (e environment) image() rig.Image {
	return rig.Image{
		Name: "localhost/" + string(e) + ":e2e",
		Env:  []string{"PATH=" + e.dir() + "/bin:/usr/bin", "OMP_NUM_THREADS=1"},
		Files: map[string]string{
			"/etc/passwd":      "root:x:0:0::/root:/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\n",
			"/etc/group":       "root:x:0:\n",
			"/root/.keep":      "",
			"/tmp/.keep":       "",
			"/var/empty/.keep": "", // For sshd.
		},
		Links: map[string]string{"/bin": "usr/bin", "/lib": "usr/lib", "/lib64": "usr/lib64"},
	}
}

// use has all containers of a pod run in an environment.
func (s *scenario) use(e environment, pod *corev1.PodSpec) {
	s.Helper()
	if _, err := os.Stat(e.dir()); err != nil {
		s.Fatalf("%v; run test/e2e/install-deps.sh frameworks", err)
	}
	for i := range pod.Containers {
		pod.Containers[i].Image = e.image().Name
	}
	mount(pod, "/usr", corev1.VolumeMount{Name: "usr", MountPath: "/usr", ReadOnly: true})
	mount(pod, e.dir(), corev1.VolumeMount{Name: "environment", MountPath: e.dir(), ReadOnly: true})
}

func mount(pod *corev1.PodSpec, hostPath string, at corev1.VolumeMount) {
	source := &corev1.HostPathVolumeSource{Path: hostPath, Type: ptr.To(corev1.HostPathDirectory)}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: at.Name, VolumeSource: corev1.VolumeSource{HostPath: source}})
	for i := range pod.Containers {
		pod.Containers[i].VolumeMounts = append(pod.Containers[i].VolumeMounts, at)
	}
}

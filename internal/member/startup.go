package member

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// Startup is how a member gets on before its counted containers run.
type Startup struct {
	// Blocked says why a container cannot start.
	Blocked string
	// AwaitsValues reports that the kubelet found a required key missing, and Unpullable that it cannot get an image.
	AwaitsValues, Unpullable bool
	// Initializing reports that an init container is at work, and Advanced is when the last one was through.
	Initializing bool
	Advanced     time.Time
}

func startupOf(pod *corev1.Pod) (s Startup) {
	for _, c := range pod.Status.InitContainerStatuses {
		switch end := c.State.Terminated; {
		case end != nil && end.ExitCode == 0:
			s.Advanced = latest(s.Advanced, end.FinishedAt.Time)
		case c.State.Running != nil && (!isSidecar(pod, c.Name) || !ptr.Deref(c.Started, true)):
			s.Initializing = true
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		if waiting == nil || waiting.Reason == "PodInitializing" {
			continue
		}
		switch waiting.Reason {
		case "CreateContainerConfigError":
			s.AwaitsValues = true
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			s.Unpullable = true
		}
		if s.Blocked == "" {
			s.Blocked = gang.PlainText(fmt.Sprintf("container %s: %s %s", c.Name, waiting.Reason, waiting.Message), detailLimit)
		}
	}
	return s
}

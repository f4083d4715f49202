package recovery

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// The history of every scenario is checked for two images in one attempt.
const nextImage = "next-revision"

var services = scenarios{
	"a StatefulSet whose members exit with 0 restarts and does not complete": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).StatefulSet(2))
		pods := s.running(train, 0, 2)
		s.unwatched(func() {
			s.Exit(pods[0], 0)
			s.WaitPod(pods[0].Name, func(p *corev1.Pod) bool { return p.Status.ContainerStatuses[0].RestartCount > 0 })
		})
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed), "code 0")
		s.running(train, 1, 2)
	},

	"a Deployment restarts whole": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Deployment(3))
		name := s.gangWithImage("simulated")
		before := s.running(name, 0, 3)
		s.unwatched(func() { s.Delete(before[1]) })
		s.reached(name, 1, gang.Restarting, gang.ReasonMemberDeleted)
		s.running(name, 1, 3)
		s.stays(name, 1, gang.Running)
	},

	"the ReplicaSet of a deleted Deployment starts nothing at another size": func(s *scene) {
		s.nodes("n", 1)
		// The finalizer keeps the garbage collector from the ReplicaSet.
		d := s.members(train).Deployment(2, func(d *appsv1.Deployment) { d.Finalizers = []string{"example.com/keep"} })
		s.Create(d)
		name := s.gangWithImage("simulated")
		s.reached(name, 0, gang.Queued, "")
		s.Delete(d)
		defer s.Patch(d, func() { d.Finalizers = nil })
		s.Eventually(func() error {
			_, err := s.Record(name)
			return unless(apierrors.IsNotFound(err), "the record is still there (%v)", err)
		})
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}
		s.Patch(set, func() { set.Spec.Replicas = new(int32(1)) })
		s.WaitMembers(name, 1, clustertest.Waits)
		s.Consistently(2*time.Second, s.NoneBound(name))
	},

	"a StatefulSet that is scaled restarts at its new size": func(s *scene) {
		s.nodes("n", 3)
		set := s.members(train).StatefulSet(2)
		s.Create(set)
		s.running(train, 0, 2)
		s.scale(set, 3)
		s.Equal("the size after scaling up", s.Env(s.running(train, 1, 3)[0])["WORLD_SIZE"], "3")
		s.unwatched(func() { s.scale(set, 2) })
		s.reached(train, 2, gang.Restarting, gang.ReasonScaled)
		s.Equal("the size after scaling down", s.Env(s.running(train, 2, 2)[0])["WORLD_SIZE"], "2")
		s.spent(0)
	},

	"a StatefulSet rolls to a new revision whole": func(s *scene) {
		s.nodes("n", 3)
		set := s.members(train).StatefulSet(3)
		s.Create(set)
		s.running(train, 0, 3)
		s.unwatched(func() { s.Patch(set, func() { set.Spec.Template.Spec.Containers[0].Image = nextImage }) })
		s.reached(train, 1, gang.Restarting, gang.ReasonNewRevision)
		s.Equal("the image", s.running(train, 1, 3)[0].Spec.Containers[0].Image, nextImage)
		s.Eventually(func() error {
			s.Refresh(set)
			return unless(set.Status.CurrentRevision == set.Status.UpdateRevision && set.Status.ReadyReplicas == 3, "the rollout is not over: %v", &set.Status)
		})
		s.spent(0)
	},

	"rollouts and rollbacks of a StatefulSet spend no restart": rollsOften(func(s *scene) func(string) {
		set := s.members(train).StatefulSet(2)
		s.Create(set)
		return func(image string) { s.Patch(set, func() { set.Spec.Template.Spec.Containers[0].Image = image }) }
	}),

	"rollouts and rollbacks of a Deployment spend no restart": rollsOften(func(s *scene) func(string) {
		d := s.members(train).Gang(train).Deployment(2, func(d *appsv1.Deployment) { d.Spec.Strategy = recreate })
		s.Create(d)
		return func(image string) { s.Patch(d, func() { d.Spec.Template.Spec.Containers[0].Image = image }) }
	}),

	"a StatefulSet that waits in the queue takes a new revision": func(s *scene) {
		s.nodes("n", 2)
		set := s.members(train).GPUs(16).StatefulSet(2)
		s.Create(set)
		s.reached(train, 0, gang.Queued, gang.ReasonNeverFits)
		s.unwatched(func() {
			s.Patch(set, func() { set.Spec.Template = s.members(train).Image(nextImage).StatefulSet(2).Spec.Template })
		})
		s.Equal("the image", s.running(train, 0, 2)[0].Spec.Containers[0].Image, nextImage)
	},

	"a Deployment rolls by recreating":                  rolls(2, gang.Auto, recreate),
	"a Deployment with a gang name rolls by recreating": rolls(2, train, recreate),
	"a Deployment rolls by surging where there is room": rolls(4, gang.Auto, surge),
	"a Deployment rolls by surging where there is none": rolls(2, gang.Auto, surge),

	"an old revision serves and restarts until the new one can start": func(s *scene) {
		s.nodes("n", 1)
		d := s.members(train).GPUs(4).Deployment(2, func(d *appsv1.Deployment) { d.Spec.Strategy = surge })
		s.Create(d)
		old := s.gangWithImage("simulated")
		pods := s.running(old, 0, 2)
		s.nodes("more", 1)
		other := s.members(rival).Job(1)
		s.Create(other)
		s.running(rival, 0, 1)
		s.Patch(d, func() { d.Spec.Template = s.members(train).Image(nextImage).Deployment(2).Spec.Template })
		next := s.gangWithImage(nextImage)
		s.reached(next, 0, gang.Queued, gang.ReasonNoRoom)
		s.interrupt()
		s.stays(old, 0, gang.Running)

		s.Evict(pods[1])
		s.running(old, 1, 2)
		s.Delete(other)
		s.reached(old, 2, gang.Restarting, gang.ReasonNewRevision)
		s.running(next, 0, 2)
	},

	"a revision that can never fit leaves the old one up": func(s *scene) {
		s.nodes("n", 2)
		d := s.members(train).Deployment(2, func(d *appsv1.Deployment) { d.Spec.Strategy = surge })
		s.Create(d)
		old := s.gangWithImage("simulated")
		pods := s.running(old, 0, 2)
		s.Patch(d, func() { d.Spec.Template = s.members(train).GPUs(16).Image(nextImage).Deployment(2).Spec.Template })
		s.reached(s.gangWithImage(nextImage), 0, gang.Queued, gang.ReasonNeverFits)
		s.interrupt()
		s.Consistently(moment, s.Undisturbed(pods...))
	},
}

var (
	recreate = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	surge    = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromString("100%")), MaxUnavailable: new(intstr.FromInt32(0)),
	}}
)

// rolls gives a Deployment of two a new image, and expects its rollout to end.
func rolls(nodes int, label string, strategy appsv1.DeploymentStrategy) func(*scene) {
	return func(s *scene) {
		s.nodes("n", nodes)
		d := s.members(train).Gang(label).Deployment(2, func(d *appsv1.Deployment) { d.Spec.Strategy = strategy })
		s.Create(d)
		old := s.gangWithImage("simulated")
		s.running(old, 0, 2)
		s.unwatched(func() { s.Patch(d, func() { d.Spec.Template.Spec.Containers[0].Image = nextImage }) })
		s.Eventually(func() error {
			s.Refresh(d)
			status := &d.Status
			over := status.ObservedGeneration == d.Generation && status.Replicas == 2 && status.UpdatedReplicas == 2 && status.ReadyReplicas == 2
			return unless(over, "the rollout is not over: %v", status)
		})
		name := s.gangWithImage(nextImage)
		record := s.WaitPhase(name, gang.Running)
		s.running(name, record.Attempt, 2)
		s.Equal("restarts spent", record.Restarts, 0)
		if name != old {
			s.Eventually(func() error {
				_, err := s.Record(old)
				return unless(apierrors.IsNotFound(err), "the record of the old revision is left")
			})
		}
	}
}

// rollsOften changes the image of a gang of two several times. Each time Muster races the owner's status.
func rollsOften(create func(*scene) (setImage func(string))) func(*scene) {
	return func(s *scene) {
		s.nodes("n", 2)
		setImage := create(s)
		s.running(train, 0, 2)
		for i, image := range []string{nextImage, "simulated", nextImage, "third-revision"} {
			s.unwatched(func() { setImage(image) })
			s.reached(train, i+1, gang.Restarting, gang.ReasonNewRevision)
			s.Equal("the image", s.running(train, i+1, 2)[0].Spec.Containers[0].Image, image)
		}
		s.spent(0)
	}
}

// gangWithImage finds the name of a Deployment's gang, which is that of a ReplicaSet.
func (s *scene) gangWithImage(image string) (name string) {
	s.T.Helper()
	s.Eventually(func() error {
		for _, pod := range clustertest.Where(s.Pods(), func(p *corev1.Pod) bool { return p.Spec.Containers[0].Image == image }) {
			name = pod.Annotations[gang.AnnotationGang]
		}
		return unless(name != "", "no pod has the image %s", image)
	})
	return name
}

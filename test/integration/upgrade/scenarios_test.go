package upgrade

import (
	"fmt"
	"os/exec"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// scenarios are keyed by what they show. Each runs under the release until it calls acrossUpgrade.
var scenarios = map[string]func(*scene){
	"a running Job completes and the queued ones follow in order": func(s *scene) {
		s.Create(s.members("running").Job(size))
		pods := s.runs("running", 0)
		// Their names are in the other order, which would decide a tie.
		for _, name := range []string{"older", "newer"} {
			s.Create(s.members(name).Job(size))
			s.reaches(name, record{"phase": "Queued"})
		}
		s.acrossUpgrade()
		s.completes("running", pods, 0)
		s.completes("older", s.runs("older", 0), 0)
		s.completes("newer", s.runs("newer", 0), 0)
	},

	"a limit that was on a Job before does not stop its attempt": func(s *scene) {
		job := s.members("train").Job(size)
		job.Annotations = map[string]string{"muster.dev/max-runtime": "1s"}
		s.Create(job)
		pods := s.runs("train", 0)
		s.acrossUpgrade()
		s.Must(s.advance.wait())
		s.completes("train", pods, 0)
	},

	"a running Job crashes and restarts": func(s *scene) {
		s.Create(s.members("train").Job(size))
		pods := s.runs("train", 0)
		s.acrossUpgrade()
		s.completes("train", s.restarts("train", pods, 1), 1)
	},

	"a running Job reruns a rank that finishes after the upgrade": func(s *scene) {
		s.Create(s.members("train").Job(size))
		pods := s.runs("train", 0)
		s.acrossUpgrade()
		s.Exit(pods[0], 0)
		s.WaitMembers("train", 1, clustertest.Gated)
		s.completes("train", s.restarts("train", pods, 1), 1)
	},

	"the log of a crash before the upgrade can be read after it": func(s *scene) {
		s.Create(s.members("train").Job(size))
		pods := s.runs("train", 0)
		s.Must(s.Kubelet.Print(pods[1], "", "Traceback\n"))
		pods = s.restarts("train", pods, 1)
		s.acrossUpgrade()
		s.restarts("train", pods, 2)
		log, err := exec.CommandContext(s.T.Context(), s.Muster.Binary, "logs", "train", "--attempt=0", "--kubeconfig", s.Kubeconfig, "-n", s.Namespace).Output()
		s.Must(err)
		s.Equal("the log", string(log), "Traceback\n")
	},

	"a queued Job starts and then crashes and restarts": func(s *scene) {
		s.CreatePods(s.members("first").Pods(size)...)
		first := s.runs("first", 0)
		s.Create(s.members("train").Job(size))
		s.reaches("train", record{"phase": "Queued"})
		s.acrossUpgrade()
		s.ExitAll(first, 0)
		s.completes("train", s.restarts("train", s.runs("train", 0), 1), 1)
	},

	"a rank that has finished still counts": func(s *scene) {
		s.Create(s.members("train").Job(size))
		pods := s.runs("train", 0)
		s.Exit(pods[1], 0)
		s.WaitMembers("train", 1, clustertest.Ended)
		s.acrossUpgrade()
		s.completes("train", pods[:1], 0)
	},

	"restarts that were spent stay spent": func(s *scene) {
		s.Create(s.members("train").Set("max-restarts", "1").Job(size))
		pods := s.restarts("train", s.runs("train", 0), 1)
		s.acrossUpgrade()
		s.fails("train", pods)
		s.WaitJob("train", batchv1.JobFailed)
	},

	"a Job in mid-restart keeps its room and completes": func(s *scene) {
		s.Create(s.stubborn("train").Job(size))
		s.runs("train", 0)
		s.Create(s.members("rival").Job(size))
		s.reaches("rival", record{"phase": "Queued"})
		survivor := s.beginRestart("train")
		s.acrossUpgrade()
		s.Exit(survivor, 143)
		s.completes("train", s.runs("train", 1), 1)
		s.completes("rival", s.runs("rival", 0), 0)
	},

	"a Job outside its window starts when that opens": func(s *scene) {
		s.Create(window(s.members("train"), s.Muster.Now().Add(pause/2), s.Muster.Now().Add(2*pause)).Job(size))
		s.reaches("train", record{"phase": "Queued", "reason": "OutsideWindow"})
		s.acrossUpgrade()
		s.Must(s.advance.wait())
		s.completes("train", s.runs("train", 0), 0)
	},

	"a Job inside its window stops when that closes": func(s *scene) {
		s.Create(window(s.members("train"), s.Muster.Now().Add(-pause), s.Muster.Now().Add(pause/2)).Job(size))
		s.runs("train", 0)
		s.acrossUpgrade()
		s.Must(s.advance.wait())
		s.reaches("train", record{"phase": "Queued", "reason": "OutsideWindow", "restarts": "0"})
		s.WaitMembers("train", 0, clustertest.HoldsRoom)
	},

	"a StatefulSet keeps running and restarts whole": func(s *scene) {
		s.Create(s.members("serve").StatefulSet(size))
		pods := s.runs("serve", 0)
		s.acrossUpgrade()
		s.restarts("serve", pods, 1)
		s.reaches("serve", record{"restarts": "1"})
	},

	"a Deployment whose strategy would now be refused still rolls": func(s *scene) {
		d := s.members("serve").Gang("serve").Deployment(size, func(d *appsv1.Deployment) {
			d.Spec.Strategy = appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
				MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromString("100%")),
			}}
		})
		s.Create(d)
		s.runs("serve", 0)
		s.acrossUpgrade()
		s.Patch(d, func() { d.Spec.Template.Spec.Containers[0].Image = "next" })
		s.Equal("the image", s.runs("serve", 1)[0].Spec.Containers[0].Image, "next")
		s.reaches("serve", record{"restarts": "0"})
	},

	"bare pods succeed or fail as one": func(s *scene) {
		s.CreatePods(s.members("running").Pods(size)...)
		pods := s.runs("running", 0)
		s.CreatePods(s.members("queued").Pods(size)...)
		s.reaches("queued", record{"phase": "Queued"})
		s.acrossUpgrade()
		s.ExitAll(pods, 0)
		s.reaches("running", record{"phase": "Succeeded"})
		s.fails("queued", s.runs("queued", 0))
	},

	"members that each version admitted form one gang": func(s *scene) {
		pods := s.members("train").Pods(size)
		s.Create(pods[0])
		s.reaches("train", record{"phase": "Assembling"})
		s.acrossUpgrade()
		s.CreatePods(pods[1:]...)
		s.ExitAll(s.runs("train", 0), 0)
		s.reaches("train", record{"phase": "Succeeded"})
	},
}

// window opens every day at the time of start, and closes at that of stop.
func window(b cluster.PodBuilder, start, stop time.Time) cluster.PodBuilder {
	cron := func(t time.Time) string { return fmt.Sprintf("%d %d * * *", t.UTC().Minute(), t.UTC().Hour()) }
	return b.Set("start", cron(start)).Set("stop", cron(stop))
}

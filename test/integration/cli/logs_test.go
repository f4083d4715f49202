package cli

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func say(s *clustertest.Scope, pod *corev1.Pod, text string) {
	s.T.Helper()
	s.Must(s.Kubelet.Print(pod, "", text))
}

func TestLogsOfAllRanksAndThenOfTheOneThatFailedFirst(t *testing.T) {
	s := clustertest.Parallel(t)
	sh := researcher(s, reading, "pods", "pods/log", "configmaps", "events")
	s.Create(s.Gang("llama").GPUs(1).Set("on-failure", "fail").Set("cleanup", "none").Container("proxy").Job(3))
	s.WaitPhase("llama", gang.Queued)
	sh.fails("logs", "llama").notes("llama is Queued and has no such log yet")

	s.AddNodes(s.Node("n").Node())
	pods := s.WaitRunning("llama", 3)
	for rank, pod := range pods {
		say(s, pod, fmt.Sprintf("hello\nfrom %d\n", rank))
	}
	sh.succeeds("logs", "llama").printsExactly("[0] hello\n[0] from 0\n[1] hello\n[1] from 1\n[2] hello\n[2] from 2\n")
	sh.succeeds("logs", "llama", "--rank", "1").printsExactly("hello\nfrom 1\n")
	sh.succeeds("logs", "llama", "-r", "1,1").printsExactly("hello\nfrom 1\n")
	sh.succeeds("logs", "llama", "-r", "2,0", "--tail", "1").printsExactly("[0] from 0\n[2] from 2\n")
	s.Eventually(func() error { return s.Kubelet.Print(pods[0], "proxy", "listening\n") })
	sh.succeeds("logs", "llama", "-r", "0", "-c", "proxy").printsExactly("listening\n")

	sh.fails("logs", "llama", "--rank", "3").notes("no rank 3: its ranks are 0 to 2")
	sh.fails("logs", "llama", "-c", "prxy").notes(`no container "prxy".*"main" "proxy"`)
	sh.fails("logs", "llama", "--failed").notes("no member of llama has failed")
	sh.fails("logs", "llama", "-f", "--max-log-requests", "2").notes("following 3 ranks")
	blind := researcher(s, reading, "pods", "configmaps")
	blind.fails("logs", "llama").notes("3 logs could not be read", "pods/log")
	blind.fails("logs", "llama", "-f").notes("pods/log")

	const noisy = "\x1b[31mout of memory\x1b[0m\x1b]0;title\a\n"
	say(s, pods[1], noisy)
	s.Exit(pods[1], 7)
	s.WaitPhase("llama", gang.Failed)
	sh.succeeds("logs", "llama").printsExactly("hello\nfrom 1\nout of memory" + `\x1b]0;title\a` + "\n").notes("Rank 1 .* failed first")
	sh.succeeds("logs", "llama", "--raw", "--tail", "1").printsExactly(noisy)
	sh.succeeds("logs", "llama", "--all-ranks").prints(`^\[0\] from 0`, `^\[1\] out of memory`, `^\[2\] from 2`)
	sh.succeeds("describe", "llama").prints(
		`^Phase: Failed`, fmt.Sprintf(`^Failed first: rank 1, pod %s on %s, in attempt 0: main exited with code 7$`, pods[1].Name, pods[1].Spec.NodeName))
}

func TestFollowWaitsForTheStartAndOutlastsARestart(t *testing.T) {
	s := clustertest.Parallel(t)
	sh := researcher(s, reading, "pods", "pods/log", "configmaps")
	s.Create(s.Gang("llama").GPUs(4).Job(2))
	s.WaitPhase("llama", gang.Queued)
	follow := sh.start("logs", "llama", "-f")
	follow.awaitsNote("llama is Queued")

	// A script must not take an interrupt for the gang's success.
	interrupted := sh.start("logs", "llama", "-f")
	interrupted.awaitsNote("llama is Queued")
	s.Must(interrupted.cmd.Process.Signal(os.Interrupt))
	interrupted.exits(killedBySignal)

	s.AddNodes(s.Node("n").Node())
	first := s.WaitRunning("llama", 2)
	say(s, first[0], "epoch 1\n")
	follow.awaits(`^\[0\] epoch 1$`)
	say(s, first[1], "NaN\n")
	s.Exit(first[1], 1)
	follow.awaitsNote("llama is Restarting.*" + first[1].Name)

	second := s.WaitMembers("llama", 2, func(p *corev1.Pod) bool {
		return clustertest.Running(p) && p.Annotations[gang.AnnotationAttempt] == "1"
	})
	say(s, second[1], "resumed\n")
	follow.awaits(`^\[1\] resumed$`)
	sh.succeeds("logs", "llama").printsExactly("[1] resumed\n")
	sh.succeeds("logs", "llama", "--failed").printsExactly("NaN\n")
	sh.succeeds("logs", "llama", "--attempt", "0").printsExactly("NaN\n").notes("failed first, in attempt 0")
	sh.fails("logs", "llama", "--attempt", "2").notes("its attempts are 0 to 1")
	sh.fails("logs", "llama", "--attempt", "1", "--failed").notes("no failure on record for attempt 1, only for 0")
	say(s, second[0], "done, with no newline")
	for _, pod := range second {
		s.Exit(pod, 0)
	}
	follow.exits(0).printsExactly("[0] epoch 1\n[1] NaN\n--- attempt 1 ---\n[1] resumed\n[0] done, with no newline\n")
}

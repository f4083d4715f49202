package install

import (
	"os/exec"
	"testing"

	"github.com/muster/muster/test/cluster/clustertest"
)

// The sample has one nameless profile with settings of its own, and another extender.
func TestRealSchedulerRunsAMergedConfiguration(t *testing.T) {
	s := clustertest.Serial(t)
	s.AddNodes(s.Node("n").Nodes(2)...)
	command := exec.CommandContext(t.Context(), s.Muster.Binary, "scheduler-config", "--merge=../../../internal/schedconfig/testdata/site.yaml",
		"--url="+s.Muster.ExtenderURL, "--server-name=", "--ca-file="+s.Muster.CertDir+"/ca.crt",
		"--cert-file="+s.Muster.CertDir+"/client.crt", "--key-file="+s.Muster.CertDir+"/client.key")
	merged, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, merged)
	}
	scheduler := must(s.NewScheduler("merged-scheduler", merged, nil))
	s.Scheduler.Kill()
	s.MusterScheduler.Kill()
	defer func() {
		scheduler.Kill()
		s.Must(s.Scheduler.Start(t.Context()))
		s.Must(s.MusterScheduler.Start(t.Context()))
	}()
	s.Must(scheduler.Start(t.Context()))

	runGang(s, "train")
	s.Create(s.Pod("other").Pod())
	s.WaitPod("other", clustertest.Running)
}

package cli

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestALongQueueShowsTruePositionsForFewWrites(t *testing.T) {
	const gangs = 2 * gang.Front
	s := clustertest.Serial(t).WithNodes(1)
	s.RestartWith("--autoscaler=false")
	name := func(i int) string { return fmt.Sprintf("g%03d", i) }
	s.CreatePods(s.Gang("first").GPUs(8).Pods(1)...)
	first := s.WaitRunning("first", 1)
	for i := range gangs {
		s.CreatePods(s.Gang(name(i)).GPUs(8).Pods(1)...)
	}
	user := researcher(s, reading, "pods", "configmaps")
	var order []string
	shows := func(waiting int) {
		s.Eventually(func() error {
			text := user.succeeds("queue", "-o", `jsonpath={range .items[?(@.position)]}{.position}={.metadata.name} {end}`).out.String()
			order = nil
			for i, entry := range strings.Fields(text) {
				if name, ok := strings.CutPrefix(entry, fmt.Sprint(i+1, "=")); ok {
					order = append(order, name)
				}
			}
			if len(order) != waiting {
				return fmt.Errorf("want the positions 1 to %d, and got %s", waiting, text)
			}
			return nil
		})
	}
	shows(gangs)
	next, last := order[0], order[gangs-1]
	s.WaitReason(last, gang.Queued, gang.ReasonBehindOthers)
	version := func() string {
		record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: gang.RecordName(last)}}
		s.Refresh(record)
		return record.ResourceVersion
	}
	before := version()

	s.ExitAll(first, 0)
	s.WaitRunning(next, 1)
	shows(gangs - 1)
	user.succeeds("describe", last).prints(fmt.Sprintf(`^Position: %d in the queue`, gangs-1))
	s.Equal("the version of the last gang's record", version(), before)
}

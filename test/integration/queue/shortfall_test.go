package queue_test

import (
	"testing"

	"github.com/muster/muster/internal/gang"
)

func TestAShortfallNamesTaintsAndCordons(t *testing.T) {
	s := parallel(t, 1)
	s.AddNodes(s.Node("drained").Cordoned().Node(), s.Node("broken").Taint("example.com/repair").Node())
	s.Enqueue(s.Gang("train").GPUs(8), 2, gang.ReasonNeverFits, "1 of 2 pods fit",
		"node "+s.NodeName("drained")+" is cordoned", "node "+s.NodeName("broken")+" has the untolerated taint example.com/repair")
}

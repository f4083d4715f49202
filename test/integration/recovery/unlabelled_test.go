package recovery

// unlabelled has the scenarios in which Muster holds back a pod that is in no gang.
var unlabelled = scenarios{
	"a restarting gang keeps its room against a pod in no gang": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Job(2))
		before := s.running(train, 0, 2)
		// The scheduler ignores a Muster that is down, so the kill comes while the room is full.
		s.interrupt()
		_, err := s.Muster.Leader(s.T.Context())
		s.Must(err)
		notebook := s.Pod("notebook").GPUs(1).Pod()
		s.Create(notebook)
		s.crash(before[1])
		s.running(train, 1, 2)
		s.Refresh(notebook)
		s.Equal("the node of the pod in no gang", notebook.Spec.NodeName, "")
	},
}

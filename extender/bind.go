package extender

import (
	"context"
	"encoding/json"
	"errors"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/scheduler"
)

var errBindArgs = errors.New("the request needs PodName, PodNamespace, PodUID and Node")

func bind(ctx context.Context, s *scheduler.Scheduler, body []byte) ([]byte, error) {
	args, err := decode[extenderv1.ExtenderBindingArgs](body)
	if err != nil {
		return nil, err
	}
	if args.PodName == "" || args.PodNamespace == "" || args.PodUID == "" || args.Node == "" {
		return nil, errBindArgs
	}
	var result extenderv1.ExtenderBindingResult
	if s == nil {
		result.Error = binder.ErrNotLeading.Error()
	} else if err := s.Bind(ctx, cache.PodRef{Namespace: args.PodNamespace, Name: args.PodName, UID: args.PodUID}, args.Node); err != nil {
		result.Error = err.Error()
	}
	return json.Marshal(result)
}

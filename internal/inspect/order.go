package inspect

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
)

// addOrder gives the gangs of a long queue their positions, which only the first have in their records.
func (s *Source) addOrder(ctx context.Context, gangs []*Gang) error {
	queued := map[string]*Gang{}
	for _, g := range gangs {
		if g.Phase == gang.Queued {
			queued[g.run] = g
		}
	}
	if len(queued) == 0 || s.MusterNamespace == "" {
		return nil
	}
	cm, err := s.Client.CoreV1().ConfigMaps(s.MusterNamespace).Get(ctx, gang.OrderConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the order of the queue: %w", err)
	}
	order, err := gang.DecodeOrder(cm.Data[gang.OrderKey])
	if err != nil {
		s.Note(fmt.Sprintf("Only the first %d gangs have a position: %v", gang.Front, err))
	}
	for i, turn := range order.Waiting {
		if g := queued[turn.Run]; g != nil {
			g.Position, g.NextStart, g.Guessed = i+1, turn.Start, turn.Guessed
		}
	}
	return nil
}

package inspect

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/teams"
)

// Team is one team as the leader last reported it.
type Team struct {
	Metadata Metadata `json:"metadata"`
	teams.Status
	// GPUHours is its usage, which halves with every half-life.
	GPUHours float64 `json:"gpuHours"`
}

// Teams reads the leader's report in Muster's namespace, and notes its warnings.
func (s *Source) Teams(ctx context.Context) ([]*Team, error) {
	cm, err := s.Client.CoreV1().ConfigMaps(s.MusterNamespace).Get(ctx, teams.ReportConfigMap, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no ConfigMap %s in namespace %s: start Muster, or name its namespace with --muster-namespace", teams.ReportConfigMap, plain(s.MusterNamespace))
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: ask for the Role muster-teams-reader there", err)
	case err != nil:
		return nil, err
	}
	report, err := teams.DecodeReport(cm.Data[teams.ReportKey])
	if err != nil {
		return nil, err
	}
	for _, warning := range report.Warnings {
		s.Note("Warning: " + plain(warning))
	}
	all := make([]*Team, len(report.Teams))
	for i, status := range report.Teams {
		all[i] = &Team{Metadata: Metadata{Name: plain(status.Name)}, Status: status, GPUHours: report.Usage.Hours[status.Name]}
		all[i].Name = all[i].Metadata.Name
		for k := range status.Kinds {
			status.Kinds[k].Kind = teams.Kind(plain(string(status.Kinds[k].Kind)))
		}
	}
	return all, nil
}

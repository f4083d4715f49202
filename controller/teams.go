package controller

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
)

// The reasons of the events on the teams' ConfigMap.
const (
	reasonTeamsApplied   = "TeamsApplied"
	reasonTeamsRefused   = "TeamsRefused"
	reasonOverguaranteed = "GuaranteesExceedCluster"
)

// teamsFile is one version of the teams' ConfigMap.
type teamsFile struct {
	metav1.ObjectMeta
	text string
	// config is nil if the text has mistakes, and err then names them.
	config *teams.Config
	err    error
}

func (c *Controller) watchTeams() store[*teamsFile] {
	return watch(&c.watches, &corev1.ConfigMap{}, source[*corev1.ConfigMap, *teamsFile]{
		lister: toolscache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "configmaps", c.Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, teams.ConfigMap)),
		reduce: func(cm *corev1.ConfigMap) *teamsFile {
			f := &teamsFile{ObjectMeta: cache.Identity(cm), text: cm.Data[teams.Key]}
			f.config, f.err = teams.FromConfigMap(cm.Data, c.Settings.GPUs)
			return f
		},
	})
}

// Shortfalls is teams.Config.Shortfalls for the nodes that there are now.
func (c *Controller) Shortfalls(config *teams.Config) (warnings []string) {
	c.cache.WithCluster(func(cluster *place.Cluster) { warnings = config.Shortfalls(cluster, c.Settings.GPUs) })
	return warnings
}

// followTeams puts a new version of the ConfigMap in force, unless it has mistakes. Without the ConfigMap there are no teams.
func (b *books) followTeams() {
	file, _ := b.teamsFiles.get(b.Namespace, teams.ConfigMap)
	if file == b.file {
		return
	}
	b.file, b.refusal = file, nil
	switch {
	case file == nil:
		b.scheduler.SetTeams(teams.None())
		b.inForce = ""
	case file.err != nil:
		b.refusal = errors.New("ConfigMap " + teams.ConfigMap + " is not in force, so the last good teams still are: " + file.err.Error())
		b.tell(corev1.EventTypeWarning, reasonTeamsRefused, b.refusal.Error())
	default:
		if b.scheduler.SetTeams(file.config); file.text != b.inForce {
			b.tell(corev1.EventTypeNormal, reasonTeamsApplied, fmt.Sprintf("teams in force: %d", len(file.config.Teams)))
		}
		b.inForce = file.text
	}
	if metrics.TeamsRefused.Set(0); b.refusal != nil {
		metrics.TeamsRefused.Set(1)
	}
}

func (b *books) tell(kind, reason, message string) {
	b.Log.Info("Teams", "reason", reason, "message", message)
	if f := b.file; f != nil {
		b.events.send(&corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: f.Namespace, Name: f.Name, UID: f.UID}, kind, reason, message)
	}
}

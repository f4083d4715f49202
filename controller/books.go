package controller

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/runtimes"
	"github.com/muster/muster/internal/teams"
)

const (
	censusPeriod = 2 * time.Second
	// The report is written at most every reportInterval while the teams' use changes. Usage
	// and run times alone wait for saveInterval, which is also what a crash can lose of them.
	reportInterval = 5 * time.Second
	saveInterval   = time.Minute
	// fadeInterval is for a cluster in which usage only decays.
	fadeInterval = time.Hour
)

// books are what a leader keeps beyond single gangs: the teams, what each has used, how long gangs run, and which nodes fail them. One goroutine has them.
type books struct {
	*term
	// file is the last version of the teams that was looked at, and inForce the text of the last good one.
	file    *teamsFile
	inForce string
	refusal error

	report, written           teams.Report
	reportedAt, learnedAt     time.Time
	historyVersion            uint64
	newerReport, newerHistory bool
	// nodes is the encoded health.Report.
	nodes, writtenNodes string
	nodesAt             time.Time
	newerNodes          bool
	series              metrics.TeamSeries
}

// openBooks takes over from the last leader. To start without them would overwrite them, so it tries until ctx ends, and is then nil.
func (t *term) openBooks(ctx context.Context) *books {
	b := &books{term: t}
	var report, history, nodes string
	ended := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := errors.Join(t.readOwn(ctx, teams.ReportConfigMap, teams.ReportKey, &report), t.readOwn(ctx, runtimes.ConfigMap, runtimes.Key, &history),
			t.readOwn(ctx, health.ConfigMap, health.Key, &nodes))
		if err != nil && ctx.Err() == nil {
			t.Log.Error(err, "Reading usage and run times")
		}
		return err == nil, nil
	})
	if ended != nil {
		return nil
	}
	var unreadable error
	if report != "" {
		b.written, unreadable = teams.DecodeReport(report)
	}
	learned, err := runtimes.Decode(history)
	b.newerReport, b.newerHistory = errors.Is(unreadable, teams.ErrNewerReport), errors.Is(err, runtimes.ErrNewer)
	known, unknown := health.Decode(nodes)
	b.nodes, b.writtenNodes, b.newerNodes = known.Encode(), known.Encode(), errors.Is(unknown, health.ErrNewer)
	if err := errors.Join(unreadable, err, unknown); err != nil {
		t.Log.Error(err, "Starting without them")
	}
	if _, exists := t.teamsFiles.get(t.Namespace, teams.ConfigMap); exists {
		if config, err := teams.Parse(b.written.InForce, t.Settings.GPUs); err == nil {
			t.scheduler.SetTeams(config)
			b.inForce = b.written.InForce
		}
	}
	b.followTeams()
	t.scheduler.Restore(learned, b.written.Usage, known.Blame)
	b.report, b.historyVersion = b.written, learned.Version()
	return b
}

// keep runs until ctx ends, and then writes what is left for as long as the lease is held.
func (b *books) keep(ctx, held context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		b.followTeams()
		b.count()
		b.save(ctx, false)
	}, censusPeriod)
	last, cancel := context.WithTimeout(held, drainTime)
	defer cancel()
	b.count()
	b.save(last, true)
	b.series.Forget()
	metrics.TeamsRefused.Set(0)
}

func (b *books) count() {
	census := b.scheduler.TakeCensus()
	b.nodes = census.Nodes.Encode()
	b.series.Update(census.Teams, census.Activities, census.Elapsed)
	if len(census.Warnings) > 0 && !slices.Contains(b.report.Warnings, census.Warnings[0]) {
		b.tell(corev1.EventTypeWarning, reasonOverguaranteed, strings.Join(census.Warnings, "; "))
	}
	if b.report = (teams.Report{Teams: census.Teams, Usage: census.Usage, Warnings: census.Warnings, InForce: b.inForce}); b.refusal != nil {
		b.report.Warnings = append(b.report.Warnings, b.refusal.Error())
	}
}

func (b *books) save(ctx context.Context, final bool) {
	due := func(since time.Time, interval time.Duration) bool { return final || time.Since(since) >= interval }
	interval := fadeInterval
	switch {
	case b.report.InForce != b.written.InForce:
		interval = 0
	case !reflect.DeepEqual(b.report.Teams, b.written.Teams) || !slices.Equal(b.report.Warnings, b.written.Warnings):
		interval = reportInterval
	case slices.ContainsFunc(b.report.Teams, func(s teams.Status) bool { return len(s.Kinds) > 0 }):
		interval = saveInterval
	}
	if !b.newerReport && due(b.reportedAt, interval) && b.writeOwn(ctx, teams.ReportConfigMap, teams.ReportKey, b.report.Encode()) {
		b.written, b.reportedAt = b.report, time.Now()
	}
	if !b.newerNodes && b.nodes != b.writtenNodes && due(b.nodesAt, reportInterval) && b.writeOwn(ctx, health.ConfigMap, health.Key, b.nodes) {
		b.writtenNodes, b.nodesAt = b.nodes, time.Now()
	}
	if b.newerHistory || !due(b.learnedAt, saveInterval) {
		return
	}
	if text, version := b.scheduler.History(b.historyVersion); version != b.historyVersion && b.writeOwn(ctx, runtimes.ConfigMap, runtimes.Key, text) {
		b.historyVersion, b.learnedAt = version, time.Now()
	}
}

// readOwn leaves the text empty if there is no such ConfigMap.
func (c *Controller) readOwn(ctx context.Context, name, key string, text *string) error {
	cm, err := c.Client.CoreV1().ConfigMaps(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		*text = cm.Data[key]
	} else if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// writeOwn logs a failure. The next census tries again.
func (c *Controller) writeOwn(ctx context.Context, name, key, text string) (written bool) {
	configMaps := c.Client.CoreV1().ConfigMaps(c.Namespace)
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{gang.LabelManagedBy: gang.Manager}}, Data: map[string]string{key: text}}
	_, err := configMaps.Update(ctx, cm, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, cm, metav1.CreateOptions{})
	}
	if err != nil && ctx.Err() == nil {
		c.Log.Error(err, "Writing a ConfigMap", "name", name)
	}
	return err == nil
}

package controller

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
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

// books are what a leader keeps beyond single gangs: the teams, what each has used, how long gangs run, which nodes fail them, and the order of the queue. One goroutine has them.
type books struct {
	*term
	// file is the last version of the teams that was looked at, and inForce the text of the last good one.
	file    *teamsFile
	inForce string
	refusal error

	reportFile, historyFile, nodesFile, orderFile *ownFile
	// written is what reportFile has, and historyVersion that of historyFile.
	report, written teams.Report
	historyVersion  uint64
	nodes           health.Report
	// order is what orderFile has. Each pass of the queue makes a new one.
	order  *gang.Order
	series metrics.TeamSeries
}

// openBooks takes over from the last leader. To start without them would overwrite them, so it tries until ctx ends, and is then nil.
func (t *term) openBooks(ctx context.Context) *books {
	b := &books{
		term: t, reportFile: t.ownFile(teams.ReportConfigMap, teams.ReportKey), historyFile: t.ownFile(runtimes.ConfigMap, runtimes.Key),
		nodesFile: t.ownFile(health.ConfigMap, health.Key), orderFile: t.ownFile(gang.OrderConfigMap, gang.OrderKey),
	}
	ended := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := errors.Join(b.reportFile.read(ctx), b.historyFile.read(ctx), b.nodesFile.read(ctx), b.orderFile.read(ctx))
		if err != nil && ctx.Err() == nil {
			t.Log.Error(err, "Reading usage and run times")
		}
		return err == nil, nil
	})
	if ended != nil {
		return nil
	}
	b.written, b.nodes = decodeOwn(b.reportFile, teams.DecodeReport), decodeOwn(b.nodesFile, health.Decode)
	decodeOwn(b.orderFile, gang.DecodeOrder)
	learned := decodeOwn(b.historyFile, runtimes.Decode)
	if _, exists := t.teamsFiles.get(t.Namespace, teams.ConfigMap); exists {
		if config, err := teams.Parse(b.written.InForce, t.Settings.GPUs); err == nil {
			t.scheduler.SetTeams(config)
			b.inForce = b.written.InForce
		}
	}
	b.followTeams()
	t.scheduler.Restore(learned, b.written.Usage, b.nodes.Blame)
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
	b.nodes = census.Nodes
	b.series.Update(census.Teams, census.Activities, census.Elapsed)
	if len(census.Warnings) > 0 && !slices.Contains(b.report.Warnings, census.Warnings[0]) {
		b.tell(corev1.EventTypeWarning, reasonOverguaranteed, strings.Join(census.Warnings, "; "))
	}
	if b.report = (teams.Report{Teams: census.Teams, Usage: census.Usage, Warnings: census.Warnings, InForce: b.inForce}); b.refusal != nil {
		b.report.Warnings = append(b.report.Warnings, b.refusal.Error())
	}
}

func (b *books) save(ctx context.Context, final bool) {
	every := func(interval time.Duration) time.Duration {
		if final {
			return 0
		}
		return interval
	}
	interval := fadeInterval
	switch {
	case b.report.InForce != b.written.InForce:
		interval = 0
	case !reflect.DeepEqual(b.report.Teams, b.written.Teams) || !slices.Equal(b.report.Warnings, b.written.Warnings):
		interval = reportInterval
	case slices.ContainsFunc(b.report.Teams, func(s teams.Status) bool { return len(s.Kinds) > 0 }):
		interval = saveInterval
	}
	if b.reportFile.save(ctx, every(interval), b.report.Encode) {
		b.written = b.report
	}
	b.nodesFile.save(ctx, every(reportInterval), b.nodes.Encode)
	if order := b.scheduler.Order(); order != b.order && b.orderFile.save(ctx, 0, order.Encode) {
		b.order = order
	}
	if version := b.historyVersion; version != b.scheduler.HistoryVersion() {
		encode := func() (text string) { text, version = b.scheduler.History(); return text }
		if b.historyFile.save(ctx, every(saveInterval), encode) {
			b.historyVersion = version
		}
	}
}

// Package controller watches the cluster, and carries out what packages lifecycle
// and scheduler decide. Every API write but the Bindings is made here.
package controller

import (
	"sync/atomic"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/mesh"
	"github.com/muster/muster/internal/scheduler"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Client kubernetes.Interface
	// Dynamic is for the objects of operators.
	Dynamic dynamic.Interface
	// Namespace is Muster's own.
	Namespace string
	Clock     clock.WithTicker
	Log       logr.Logger
	Settings  lifecycle.Settings
	Defaults  gang.Defaults
	Health    health.Rules
	// Scheduling is for the scheduler of each term. The controller fills its cache.
	Scheduling scheduler.Config
}

// Controller keeps its caches warm on every replica, and acts only while it leads.
type Controller struct {
	Options
	watches
	cache        *cache.Cache
	records      *records
	owners       *owners
	teamsFiles   store[*teamsFile]
	priorities   store[*priorityClass]
	namespaces   store[*metav1.ObjectMeta]
	quotas       store[*quota]
	meshPolicies store[*mesh.Policy]
	forecast     *scheduler.Forecast
	// term is nil on a follower.
	term atomic.Pointer[term]
}

// New sets up the watches. Nothing runs before Watch.
func New(o Options) *Controller {
	c := &Controller{Options: o, cache: o.Scheduling.Cache, forecast: scheduler.NewForecast(o.Scheduling)}
	c.setUpWatches()
	return c
}

// Scheduler is nil unless this replica leads.
func (c *Controller) Scheduler() *scheduler.Scheduler {
	if t := c.term.Load(); t != nil {
		return t.scheduler
	}
	return nil
}

// changed has a gang decided on again, if this replica leads.
func (c *Controller) changed(key gang.Key) {
	if t := c.term.Load(); t != nil {
		t.GangChanged(key)
	}
}

// Package doctor examines a live install of Muster, and says how to mend each
// fault. It works with the caller's rights: what it may not read, it reports as
// not checked, never as sound.
package doctor

import (
	"context"
	"fmt"
	"iter"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimachinery "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/internal/kubeversion"
)

// The names that the chart gives.
const (
	installName      = "muster"
	defaultNamespace = "muster-system"
)

// The oldest and the newest minor version of Kubernetes that Muster is tested on.
const oldestMinor, newestMinor = 34, 37

// Verdict is the outcome of one check.
type Verdict string

// The verdicts. Only a Fault keeps gangs from running.
const (
	OK        Verdict = "ok"
	Warning   Verdict = "warning"
	Fault     Verdict = "fault"
	Unchecked Verdict = "unchecked"
)

// Finding is what one check found. Detail may quote the cluster's text as it came.
type Finding struct {
	Check   string
	Verdict Verdict
	Detail  string
	// Remedy says what to do about any verdict but OK.
	Remedy string
}

// Doctor runs the checks.
type Doctor struct {
	Client kubernetes.Interface
	// Namespace is where the probe pods are tried.
	Namespace string
	// Patience is how long a scheduler or a leader has to show that it is alive.
	Patience time.Duration
}

// exam carries what each check learns to those after it.
type exam struct {
	Doctor
	// home is Muster's own namespace.
	home string
	// hook and server are nil if they are missing or cannot be read.
	hook   *admissionv1.WebhookClientConfig
	server *appsv1.Deployment
	// info is what the API server says of its version.
	info *apimachinery.Info
	// schedulerName is what the webhook gave the dry run.
	schedulerName string
	answered      bool
}

// Examine yields each finding as soon as it is made.
func (d Doctor) Examine(ctx context.Context) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		e := &exam{Doctor: d, home: defaultNamespace, schedulerName: installName}
		checks := []struct {
			name string
			run  func(context.Context) Finding
		}{
			{"API server", e.apiServer},
			{"Registration", e.registration},
			{"Replicas", e.replicas},
			{"Webhook", e.webhook},
			{"Certificates", e.certificates},
			{"Leader", e.leader},
			{"Scheduler", e.scheduler},
			{"Version", e.schedulerVersion},
			{"Routing", e.routing},
		}
		for i, check := range checks {
			finding := check.run(ctx)
			finding.Check = check.name
			unreachable := i == 0 && finding.Verdict == Fault
			if ctx.Err() != nil || !yield(finding) || unreachable {
				return
			}
		}
	}
}

func (e *exam) apiServer(ctx context.Context) Finding {
	info, err := e.Client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return fault("Choose the cluster with --context or --kubeconfig, and try `kubectl version`.", "%v", err)
	}
	e.info = info
	v, _, err := kubeversion.Served(info)
	if err != nil || v.Major() != 1 || v.Minor() < oldestMinor || v.Minor() > newestMinor {
		return warning(fmt.Sprintf("Use Kubernetes 1.%d to 1.%d.", oldestMinor, newestMinor),
			"Muster is not tested on Kubernetes %s", info.GitVersion)
	}
	return ok("Kubernetes %s", info.GitVersion)
}

func ok(format string, args ...any) Finding {
	return Finding{Verdict: OK, Detail: fmt.Sprintf(format, args...)}
}

func warning(remedy, format string, args ...any) Finding {
	return Finding{Verdict: Warning, Detail: fmt.Sprintf(format, args...), Remedy: remedy}
}

func fault(remedy, format string, args ...any) Finding {
	return Finding{Verdict: Fault, Detail: fmt.Sprintf(format, args...), Remedy: remedy}
}

func unchecked(remedy, format string, args ...any) Finding {
	return Finding{Verdict: Unchecked, Detail: fmt.Sprintf(format, args...), Remedy: remedy}
}

// unreadable is the finding of a check that could not get at its object.
func unreadable(what string, err error) Finding {
	if apierrors.IsForbidden(err) {
		return unchecked("", "you may not read %s", what)
	}
	return fault("Run the check again. If this stays, look at the API server.", "cannot read %s: %v", what, err)
}

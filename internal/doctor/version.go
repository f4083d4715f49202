package doctor

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/kubeversion"
)

const twice = "can allocate one DRA device to two pods"

// schedulerVersion goes by the tag of the bundled scheduler's image. The cluster's own is taken to have the API server's version.
func (e *exam) schedulerVersion(ctx context.Context) Finding {
	served, emulated, err := kubeversion.Served(e.info)
	if err != nil {
		return unchecked("", "%v", err)
	}
	bundled, err := e.Client.AppsV1().Deployments(e.home).Get(ctx, gang.BundledScheduler, metav1.GetOptions{})
	switch safe := kubeversion.Safe(served); {
	case apierrors.IsNotFound(err) && !emulated && served.LessThan(safe):
		return warning(fmt.Sprintf("If you use DRA, upgrade Kubernetes to v%s or later.", safe), "the cluster's own kube-scheduler v%s %s", served, twice)
	case apierrors.IsNotFound(err):
		return ok("there is no bundled scheduler to keep in step")
	case err != nil:
		return unreadable("Deployments in "+e.home, err)
	}
	image := bundled.Spec.Template.Spec.Containers[0].Image
	name, _, _ := strings.Cut(image, "@")
	running, err := version.ParseGeneric(name[strings.LastIndex(name, ":")+1:])
	if err != nil {
		return unchecked("", "the image %s has no version in its tag", image)
	}
	return judgeVersion(running, served, emulated)
}

func judgeVersion(running, served *version.Version, emulated bool) Finding {
	cluster := fmt.Sprintf("the cluster is 1.%d", served.Minor())
	if emulated {
		cluster = fmt.Sprintf("the cluster emulates 1.%d", served.Minor())
	}
	remedy := fmt.Sprintf("Upgrade Muster with the same values, or set scheduler.image.tag=v%s.", kubeversion.Safe(served))
	switch {
	case running.Minor() > served.Minor():
		return fault(remedy, "the bundled scheduler is v%s, but %s, and may lack APIs that it needs", running, cluster)
	case running.Minor()+1 < served.Minor():
		return fault(remedy, "the bundled scheduler is v%s, but %s, and supports one minor version less at most", running, cluster)
	case running.LessThan(kubeversion.Safe(running)):
		return warning(remedy, "the bundled scheduler is v%s, which %s", running, twice)
	case running.Minor() < served.Minor():
		return warning(remedy, "the bundled scheduler is v%s, but %s", running, cluster)
	}
	return ok("the bundled scheduler is v%s, and %s", running, cluster)
}

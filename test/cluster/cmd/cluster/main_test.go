package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/process"
)

func TestKubeconfigMeansReady(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	kubeconfig := filepath.Join(t.TempDir(), "bin", "kubeconfig")
	ctx, interrupt := context.WithCancelCause(t.Context())
	stopped := make(chan error, 1)
	go func() {
		err := run(ctx, 2, kubeconfig, nil)
		interrupt(err)
		stopped <- err
	}()
	// A cold build of the control plane may come first.
	must(process.Poll(ctx, time.Hour, func(context.Context) error {
		_, err := os.Stat(kubeconfig)
		return err
	}))

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(err)
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(metav1.NamespaceDefault)
	for _, pod := range cluster.NewPod("", "train").Gang(gang.Auto).GPUs(8).Command("no-such-command").Pods(2) {
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		must(err)
	}
	clustertest.Eventually(t, func() error {
		list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
		if err == nil && len(list.Items) != 2 {
			err = errors.New("the gang does not run")
		}
		return err
	})
	if err := run(ctx, 2, kubeconfig, nil); err == nil || !strings.Contains(err.Error(), "still running") {
		t.Errorf("a second cluster with the same file: got %v", err)
	}

	interrupt(nil)
	must(<-stopped)
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is left: %v", err)
	}
}

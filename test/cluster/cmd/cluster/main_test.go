package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/process"
)

// The cluster is started as a script would start it, by a shell that ends at once.
func TestClusterOutlivesItsShellUntilItIsInterrupted(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	kubeconfig := filepath.Join(t.TempDir(), "bin", "kubeconfig")
	root, err := binaries.Root()
	must(err)
	output, input, err := os.Pipe()
	must(err)
	shell := exec.Command("sh", "-c", `make cluster NODES=2 ARGS="-kubeconfig-out '$0'" &`, kubeconfig)
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = root, input, input, &syscall.SysProcAttr{Setsid: true}
	must(errors.Join(shell.Run(), input.Close()))
	group := -shell.Process.Pid
	// The output ends when make and the cluster both have.
	ctx, ended := context.WithCancelCause(context.Background())
	go func() {
		text, _ := io.ReadAll(output)
		ended(fmt.Errorf("make cluster has ended:\n%s", text))
	}()
	t.Cleanup(func() {
		if ctx.Err() == nil {
			must(syscall.Kill(group, syscall.SIGTERM))
			<-ctx.Done()
		}
	})
	// A cold build of the control plane may come first.
	must(process.Poll(ctx, time.Hour, func(context.Context) error {
		_, err := os.Stat(kubeconfig)
		return err
	}))

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(err)
	client := kubernetes.NewForConfigOrDie(config)
	_, err = client.CoordinationV1().Leases(cluster.Namespace).Get(ctx, "muster-scheduler", metav1.GetOptions{})
	must(err)

	// A shell sends this to its jobs when its terminal closes.
	must(syscall.Kill(group, syscall.SIGHUP))
	pods := client.CoreV1().Pods(metav1.NamespaceDefault)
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
	if err := run(ctx, 2, kubeconfig, cluster.Options{}); err == nil || !strings.Contains(err.Error(), "still running") {
		t.Errorf("a second cluster with the same file: got %v", err)
	}

	must(syscall.Kill(group, syscall.SIGINT))
	select {
	case <-ctx.Done():
	case <-time.After(clustertest.Patience):
		t.Fatal("the cluster still runs after SIGINT")
	}
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is left: %v", err)
	}
}

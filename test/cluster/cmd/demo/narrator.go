package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
)

// narrator prints what the API shows of the gangs, and checks it.
type narrator struct {
	cluster *cluster.Cluster
	size    int
	started time.Time
	logs    errgroup.Group
	// said and followed keep a fact from being told twice.
	said     map[string]string
	followed sets.Set[string]

	mu  sync.Mutex
	out io.Writer
}

func newNarrator(c *cluster.Cluster, out io.Writer, size int) *narrator {
	return &narrator{cluster: c, out: out, size: size, started: time.Now(), said: map[string]string{}, followed: sets.New[string]()}
}

func (n *narrator) say(who, what string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprintf(n.out, "%5.1fs  %-9s %s\n", time.Since(n.started).Seconds(), who, what)
}

func (n *narrator) sayIfNew(who, what string) {
	if n.said[who] != what {
		n.said[who] = what
		n.say(who, what)
	}
}

// follow returns when every gang has succeeded and no pod holds a GPU.
func (n *narrator) follow(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		succeeded, err := n.tellRecords(ctx)
		if err != nil {
			return false, err
		}
		holders, err := n.tellPods(ctx)
		if err == nil && holders.Len() > 1 {
			err = fmt.Errorf("the gangs %v hold GPUs at the same time", sets.List(holders))
		}
		return succeeded == len(gangs) && holders.Len() == 0, err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	if want := (len(gangs) + 1) * n.size; n.followed.Len() != want {
		return fmt.Errorf("%d pods ran, not %d", n.followed.Len(), want)
	}
	return n.logs.Wait()
}

func (n *narrator) tellRecords(ctx context.Context) (succeeded int, err error) {
	list, err := n.cluster.Client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: gang.LabelManagedBy + "=" + gang.Manager})
	if err != nil {
		return 0, err
	}
	for _, object := range list.Items {
		record, err := gang.DecodeRecord(object.Data)
		if err != nil {
			return 0, err
		}
		n.sayIfNew(record.Gang, fmt.Sprintf("%s: %s", record.Phase, record.Message))
		if record.Phase == gang.Succeeded {
			succeeded++
		} else if record.Phase == gang.Failed || record.Phase == gang.Invalid || record.Attempt > crashesOf(record.Gang) {
			return 0, fmt.Errorf("gang %s is %s: %s", record.Gang, record.Phase, record.Message)
		}
	}
	return succeeded, nil
}

// tellPods returns the gangs that hold GPUs.
func (n *narrator) tellPods(ctx context.Context) (sets.Set[string], error) {
	list, err := n.cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		return nil, err
	}
	holders := sets.New[string]()
	for _, pod := range list.Items {
		name, phase := pod.Annotations[gang.AnnotationGang], pod.Status.Phase
		if phase == corev1.PodPending || phase == corev1.PodRunning {
			holders.Insert(name)
		}
		if phase == corev1.PodPending || n.followed.Has(pod.Name) {
			continue
		}
		env, err := n.cluster.Kubelet.Env(&pod, "")
		if err != nil {
			return nil, err
		}
		who := name + "/" + env["RANK"]
		n.say(who, fmt.Sprintf("rank %s on host %s, port %s, master %s:%s",
			env["RANK"], pod.Spec.NodeName, env["MUSTER_PORTS"], env["MASTER_ADDR"], env["MASTER_PORT"]))
		n.followed.Insert(pod.Name)
		doomed := env["MUSTER_ATTEMPT"] != strconv.Itoa(crashesOf(name))
		n.logs.Go(func() error { return n.tellLog(ctx, who, pod.Name, doomed) })
	}
	return holders, nil
}

func crashesOf(name string) int {
	if name == crasher {
		return 1
	}
	return 0
}

// tellLog checks each sum: in step s rank r gives s(r+1). The pods of a doomed attempt may say other things too.
func (n *narrator) tellLog(ctx context.Context, who, pod string, doomed bool) error {
	stream, err := n.cluster.Client.CoreV1().Pods(namespace).GetLogs(pod, &corev1.PodLogOptions{Follow: true}).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	lines, step := bufio.NewScanner(stream), 0
	for lines.Scan() {
		n.say(who, lines.Text())
		var rank, size, gave, sum int
		_, err := fmt.Sscanf(lines.Text(), "step %d: rank %d of %d gave %d, the sum is %d", &step, &rank, &size, &gave, &sum)
		if want := step * n.size * (n.size + 1) / 2; (err == nil || !doomed) && sum != want {
			return fmt.Errorf("%s printed %q, but the sum is %d", who, lines.Text(), want)
		}
	}
	if doomed {
		return nil
	} else if step == 0 {
		return fmt.Errorf("%s printed no sum", who)
	}
	return lines.Err()
}

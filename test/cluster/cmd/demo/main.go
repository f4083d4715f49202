// Demo lets two gangs compete for a local cluster that has room for one, lets a member of one crash, and shows what happens.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/process"
)

const (
	namespace = "default"
	manifest  = "examples/allreduce/job.yaml"
	nodes     = 2
	crasher   = "second"
)

var gangs = []string{"first", crasher}

func main() {
	ctx, stop := process.Foreground()
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	job, err := readJob()
	if err != nil {
		return err
	}
	c, err := cluster.StartPlayground(ctx, nodes, cluster.Options{}, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()

	size := int(*job.Spec.Parallelism)
	fmt.Fprintf(out, "Applying %s twice. Each gang of %d pods needs every GPU, and a member of %q will crash.\n\n", manifest, size, crasher)
	for _, name := range gangs {
		job := job.DeepCopy()
		job.Namespace, job.Name = namespace, name
		if trainer := &job.Spec.Template.Spec.Containers[0]; name == crasher {
			trainer.Command = append(trainer.Command, "-crash-at=2")
		}
		if err := c.Objects.Create(ctx, job); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 3*time.Minute, errors.New("the gangs did not finish"))
	defer cancel()
	if err := newNarrator(c, out, size).follow(ctx); err != nil {
		return fmt.Errorf("%w\nThe end of Muster's log:\n%s", err, c.Muster.Replicas[0].Tail(10))
	}
	fmt.Fprintln(out, "\nThe gangs ran one after the other, one recovered from its crash, every rank got every sum right, and the GPUs are free. Stopping the cluster.")
	return nil
}

func readJob() (*batchv1.Job, error) {
	root, err := binaries.Root()
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(root, manifest))
	if err != nil {
		return nil, err
	}
	var job batchv1.Job
	if err := yaml.UnmarshalStrict(text, &job); err != nil {
		return nil, fmt.Errorf("%s: %w", manifest, err)
	}
	if job.Spec.Parallelism == nil {
		return nil, fmt.Errorf("%s sets no parallelism", manifest)
	}
	return &job, nil
}

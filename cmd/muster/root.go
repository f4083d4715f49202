package main

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func newRoot(program string, streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:           "muster",
		Short:         "Start the pods of a training job together or not at all",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl muster"}
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.AddCommand(
		newServe(), newManifests(streams), newSchedulerConfig(streams), newCheck(streams), newSimulate(streams),
		newRun(streams), newWait(streams), newUpdate(streams), newQueue(streams),
		newGet(streams), newDescribe(streams), newLogs(streams), newNodes(streams), newTeams(streams), newPrepareUninstall(streams), newVersion(streams),
	)
	return root
}

// takes is cobra.ExactArgs with an error that says what to do.
func takes(n int, hint string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != n {
			return errors.New(hint)
		}
		return nil
	}
}

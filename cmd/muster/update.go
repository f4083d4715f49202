package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

func newUpdate(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update GANG",
		Short: "Change the time limit or the priority of a gang that was submitted",
		Long: `Change the time limit or the priority of a gang, by annotating its owners.
An empty value takes the annotation off, so that the pod template decides again.

Raising a priority, or the limit of a gang that runs, needs the ClusterRole muster-raise.`,
		Example: "  muster update llama --max-runtime 4d --priority-class high",
		Args:    takes(1, "name one gang: `muster get` lists them"),
	}
	view := addViewFlags(cmd, streams)
	cmd.Flags().String("max-runtime", "", "How long it may run in one turn, counted from when it got its room")
	cmd.Flags().String("priority-class", "", "The PriorityClass that it has in the queue and in preemption")
	cmd.MarkFlagsOneRequired("max-runtime", "priority-class")
	cmd.ValidArgsFunction = view.completeGangs()
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		annotations := map[string]*string{}
		for _, key := range []string{gang.KeyMaxRuntime, gang.KeyPriorityClass} {
			if flag := cmd.Flag(strings.TrimPrefix(key, gang.Prefix)); flag.Value.String() != "" {
				annotations[key] = new(flag.Value.String())
			} else if flag.Changed {
				annotations[key] = nil
			}
		}
		source, err := view.source(names)
		if err != nil {
			return err
		}
		gangs, err := source.Gangs(cmd.Context(), names[0])
		switch {
		case err != nil:
			return err
		case gangs[0].Phase.Ended():
			return fmt.Errorf("%s has ended: submit it again", gangs[0].Metadata.Name)
		case len(gangs[0].Owners) == 0:
			return errors.New("a gang of bare pods has no owner to annotate, and the keys of a pod cannot change: create its pods again")
		}
		for _, owner := range gangs[0].Owners {
			if owner, err = annotate(cmd.Context(), source.Client, source.Namespace, owner, annotations); err != nil {
				return err
			}
			fmt.Fprintf(streams.Out, "%s/%s updated\n", strings.ToLower(owner.Kind), gang.PlainText(owner.Name, 253))
		}
		return nil
	}
	return cmd
}

// annotate changes an owner or, for a ReplicaSet, its Deployment, and says which.
func annotate(ctx context.Context, client kubernetes.Interface, namespace string, owner gang.OwnerRef, annotations map[string]*string) (gang.OwnerRef, error) {
	if owner.Kind == "ReplicaSet" {
		set, err := client.AppsV1().ReplicaSets(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err != nil {
			return owner, err
		}
		if parent := workload.KindOf(owner).Observe(set).Parent; parent.UID != "" {
			owner = parent
		}
	}
	kind := workload.KindOf(owner)
	if !kind.TakesOverrides() {
		return owner, fmt.Errorf("the annotations of a %s mean nothing to Muster: change its pod template", owner.Kind)
	}
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = owner.UID, annotations
	body, _ := json.Marshal(patch) // It is plain data.
	return owner, client.BatchV1().RESTClient().Patch(types.MergePatchType).AbsPath("apis", kind.Group, kind.Version).
		Namespace(namespace).Resource(kind.Resource).Name(owner.Name).SetHeader("Accept", "application/json").Body(body).Do(ctx).Error()
}

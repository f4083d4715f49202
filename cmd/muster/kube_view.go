package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/render"
	"github.com/muster/muster/internal/inspect/screen"
)

// viewFlags are shared by the commands that show a cluster's gangs.
type viewFlags struct {
	streams         genericiooptions.IOStreams
	kube            *genericclioptions.ConfigFlags
	gpus            []corev1.ResourceName
	allNamespaces   bool
	musterNamespace string
	output          *genericclioptions.PrintFlags
	noHeaders       bool
}

func addViewFlags(cmd *cobra.Command, streams genericiooptions.IOStreams) *viewFlags {
	v := &viewFlags{streams: streams, kube: addKubeFlags(cmd), gpus: gang.DefaultGPUs()}
	cmd.Flags().Var(&gang.GPUFlag{Names: &v.gpus}, "gpu-resources", "Resources that count as GPUs")
	return v
}

func (v *viewFlags) addAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&v.allNamespaces, "all-namespaces", "A", false, "Show the gangs of every namespace")
}

func (v *viewFlags) addMusterNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVar(&v.musterNamespace, "muster-namespace", "muster-system", "The namespace that Muster runs in")
}

// addOutput adds -o, with wide and --no-headers if the command draws a table.
func (v *viewFlags) addOutput(cmd *cobra.Command, table bool) {
	v.output = genericclioptions.NewPrintFlags("")
	formats := []string{"json", "yaml", "name", "jsonpath=", "go-template="}
	if table {
		formats = slices.Insert(formats, 0, "wide")
		cmd.Flags().BoolVar(&v.noHeaders, "no-headers", false, "Print only the rows")
	}
	cmd.Flags().StringVarP(v.output.OutputFormat, "output", "o", "", "Output format: "+strings.Join(formats, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
}

// open gives what to read from, and what to print with.
func (v *viewFlags) open(names []string) (*inspect.Source, printers.ResourcePrinter, error) {
	printer, badFormat := v.printer()
	source, err := v.source(names)
	return source, printer, cmp.Or(badFormat, err)
}

// printer is nil where the command draws for itself.
func (v *viewFlags) printer() (printers.ResourcePrinter, error) {
	switch *v.output.OutputFormat {
	case "", "wide":
		return nil, nil
	case "name":
		// Bare, so that it can be given to another command.
		return printers.ResourcePrinterFunc(func(object runtime.Object, out io.Writer) error {
			_, err := fmt.Fprintln(out, object.(metav1.Object).GetName())
			return err
		}), nil
	}
	printer, err := v.output.ToPrinter()
	if genericclioptions.IsNoCompatiblePrinterError(err) {
		return nil, fmt.Errorf("unknown output format %q: use wide, json, yaml, name, jsonpath=TEMPLATE or go-template=TEMPLATE", *v.output.OutputFormat)
	}
	return printer, err
}

// asList follows kubectl: one object that was asked for by name comes bare.
func (v *viewFlags) asList(names []string) bool {
	return len(names) != 1 && *v.output.OutputFormat != "name"
}

func (v *viewFlags) layout() render.Layout {
	return render.Layout{Namespaces: v.allNamespaces, Wide: *v.output.OutputFormat == "wide", NoHeaders: v.noHeaders}
}

func (v *viewFlags) source(names []string) (*inspect.Source, error) {
	if v.allNamespaces && len(names) > 0 {
		return nil, errors.New("a gang cannot be named across all namespaces: use -n instead of -A")
	}
	client, namespace, err := connect(v.kube)
	if err != nil {
		return nil, err
	}
	if v.allNamespaces {
		namespace = metav1.NamespaceAll
	}
	notes := screen.New(v.streams.ErrOut)
	return &inspect.Source{
		Client: client, Namespace: namespace, MusterNamespace: v.musterNamespace, GPUs: v.gpus,
		Note: func(text string) { notes.Paragraph(nil, screen.Yellow, text) },
	}, nil
}

func (v *viewFlags) completeGangs() cobra.CompletionFunc {
	return completer(func(ctx context.Context) (names []string, err error) {
		source, err := v.source(nil)
		if err != nil {
			return nil, err
		}
		gangs, err := source.Gangs(ctx)
		for _, g := range gangs {
			names = append(names, g.Metadata.Name)
		}
		return names, err
	})
}

func noteNoGangs(source *inspect.Source) {
	if source.Namespace == metav1.NamespaceAll {
		source.Note("No gangs found.")
	} else {
		source.Note("No gangs found in namespace " + source.Namespace + ".")
	}
}

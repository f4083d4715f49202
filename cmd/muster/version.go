package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/version"
)

type build struct {
	Version      string `json:"version"`
	RecordFormat string `json:"recordFormat"`
	Go           string `json:"go"`
	Platform     string `json:"platform"`
}

func (b build) WriteText(w io.Writer) error {
	_, err := fmt.Fprintf(w, "muster %s (%s, %s)\n", b.Version, b.Go, b.Platform)
	return err
}

func newVersion(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of this binary", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	output := cmd.Flags().StringP("output", "o", "", "Output format: json, yaml")
	cmd.RunE = func(*cobra.Command, []string) error {
		return writeAs(streams.Out, *output, build{version.String(), gang.RecordVersion, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH})
	}
	return cmd
}

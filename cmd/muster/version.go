package main

import (
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/version"
)

func init() { commands = append(commands, newVersion) }

type build struct {
	Version      string `json:"version"`
	RecordFormat string `json:"recordFormat"`
	Go           string `json:"go"`
	Platform     string `json:"platform"`
}

func newVersion(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of this binary", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	output := cmd.Flags().StringP("output", "o", "", "Output format: json, yaml")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		b := build{Version: version.String(), RecordFormat: gang.RecordVersion, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
		var text []byte
		switch *output {
		case "":
			text = fmt.Appendf(nil, "muster %s (%s, %s)\n", b.Version, b.Go, b.Platform)
		case "json":
			text, err = json.MarshalIndent(b, "", "    ")
			text = append(text, '\n')
		case "yaml":
			text, err = yaml.Marshal(b)
		default:
			err = fmt.Errorf("unknown output format %q: use json or yaml", *output)
		}
		if err == nil {
			_, err = streams.Out.Write(text)
		}
		return err
	}
	return cmd
}

package offline

import (
	"bytes"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
)

// Report is the results of a check.
type Report struct {
	Results []Result `json:"results"`
}

// WriteText writes each pod as a YAML document, under its verdict as comments.
func (report Report) WriteText(w io.Writer) error {
	var out bytes.Buffer
	comment := func(format string, args ...any) {
		fmt.Fprintf(&out, "# %s\n", gang.PlainText(fmt.Sprintf(format, args...), 1000))
	}
	afterPod := false
	for _, r := range report.Results {
		if afterPod {
			out.WriteString("---\n")
		}
		comment("%s: %s", r.title(), r.summary())
		for _, problem := range r.Problems {
			comment("error: %s", problem)
		}
		for _, warning := range r.Warnings {
			comment("warning: %s", warning)
		}
		if afterPod = r.Pod != nil; afterPod {
			pod, err := yaml.JSONToYAML(r.Pod)
			if err != nil {
				return err
			}
			out.Write(pod)
		}
	}
	_, err := out.WriteTo(w)
	return err
}

func (r *Result) title() string { return fmt.Sprintf("%s %s (%s:%d)", r.Kind, r.Name, r.File, r.Line) }

func (r *Result) summary() string {
	switch {
	case r.Verdict == Admitted && r.Kind != "Pod" && r.Pod != nil:
		return fmt.Sprintf("admitted, with %d pod(s) of which this is the first", r.pods)
	case r.Verdict == Ignored && len(r.Warnings) == 0:
		return "ignored, as it makes no pods with the label " + gang.Label
	}
	return string(r.Verdict)
}

// Refusals is an error that counts the refused and the invalid objects, or nil.
func (report Report) Refusals() error {
	refused := 0
	for _, r := range report.Results {
		if r.Verdict == Refused || r.Verdict == Invalid {
			refused++
		}
	}
	if refused == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d objects would be refused, or make their gang Invalid", refused, len(report.Results))
}

// Package progress asks rank 0 of a gang how far it has come.
package progress

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/gang"
)

// nameLimit bounds each piece of a reply that is shown.
const nameLimit = 60

// Reply is a report, reduced.
type Reply struct {
	// Text is one line of plain text.
	Text string
	// Mark changes with any movement, also one that Text does not show.
	Mark string
}

// Parse reads {"step": 120, "total": 1000} or {"steps": [{"name": "load", "state": "done"}]}.
// Its errors never quote the body, which need not be the user's to see.
func Parse(body []byte) (Reply, error) {
	var report struct {
		Step  json.Number `json:"step"`
		Total json.Number `json:"total"`
		Steps []step      `json:"steps"`
	}
	if json.Unmarshal(body, &report) != nil || (report.Step == "" && len(report.Steps) == 0) {
		return Reply{}, errors.New(`the reply is no JSON object with a number "step" or a list "steps"`)
	}
	var parts []string
	if len(report.Steps) > 0 {
		parts = append(parts, summarize(report.Steps))
	}
	if report.Step != "" {
		counter := "step " + gang.PlainText(string(report.Step), nameLimit)
		if report.Total != "" {
			counter += " of " + gang.PlainText(string(report.Total), nameLimit)
		}
		parts = append(parts, counter)
	}
	state := []string{string(report.Step)}
	for _, s := range report.Steps {
		state = append(state, s.Name, s.State)
	}
	return Reply{Text: strings.Join(parts, ", "), Mark: gang.Digest(state...)}, nil
}

type step struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

// summarize shows the first step that is not done.
func summarize(steps []step) string {
	done, shown := 0, -1
	for i, s := range steps {
		if strings.EqualFold(strings.TrimSpace(s.State), "done") {
			done++
		} else if shown < 0 {
			shown = i
		}
	}
	if shown < 0 {
		shown = len(steps) - 1
	}
	s := steps[shown]
	return fmt.Sprintf("%s: %s (%d of %d done)", gang.PlainText(s.Name, nameLimit), gang.PlainText(s.State, nameLimit), done, len(steps))
}

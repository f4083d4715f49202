package extender

import (
	"encoding/json"
	"strings"
)

// nodeNames is a list of node names with the JSON that it came as. The filter runs in kube-scheduler's
// serial loop for every pod, with hundreds of names, and mostly sends them all back.
type nodeNames struct {
	list []string
	text string
}

// UnmarshalJSON cuts the compact list of plain names that kube-scheduler sends, and leaves any other to the library.
func (n *nodeNames) UnmarshalJSON(data []byte) error {
	n.text = string(data)
	inner, opens := strings.CutPrefix(n.text, `["`)
	inner, closes := strings.CutSuffix(inner, `"]`)
	if opens && closes && isPlain(inner) {
		if n.list = strings.Split(inner, `","`); strings.Count(inner, `"`) == 2*(len(n.list)-1) {
			return nil
		}
	}
	n.list = nil
	return json.Unmarshal(data, &n.list)
}

// isPlain reports whether the strings in some JSON mean just what they spell.
func isPlain(text string) bool {
	for i := range len(text) {
		if text[i] == '\\' || text[i] > '~' {
			return false
		}
	}
	return true
}

// allPass is the filter's result that refuses none.
func (n *nodeNames) allPass() []byte { return []byte(`{"NodeNames":` + n.text + `}`) }

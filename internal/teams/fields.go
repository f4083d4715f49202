package teams

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/gang"
)

// field is a value with its path.
type field struct {
	path string
	node *yaml.Node
}

func fieldOf(path string, node *yaml.Node) field {
	if node.Kind == yaml.DocumentNode {
		node = node.Content[0]
	}
	return field{path, cmp.Or(node.Alias, node)}
}

func (f field) absent() bool { return f.node.ShortTag() == "!!null" }

// text is a scalar as it was written, whichever type YAML would take it for. Anything else is only hinted at.
func (f field) text() string {
	switch node := f.node; {
	case f.absent():
		return ""
	case node.Kind == yaml.MappingNode:
		return "{...}"
	case node.Kind == yaml.SequenceNode && len(node.Content) == 0:
		return "[]"
	case node.Kind == yaml.SequenceNode:
		return "[...]"
	}
	return strings.TrimSpace(f.node.Value)
}

func (p *parser) fail(f field, format string, args ...any) {
	const most = 20
	if len(p.problems) < most {
		p.problems = append(p.problems, errors.New(strings.TrimPrefix(gang.PlainText(f.path, 200)+": ", ": ")+fmt.Sprintf(format, args...)))
	}
}

// object takes any keys if none are given. It has a field for each that is.
func (p *parser) object(f field, keys ...string) map[string]field {
	var values map[string]yaml.Node
	if !f.absent() && f.node.Decode(&values) != nil {
		p.fail(f, "expected a mapping, found %s", gang.Quote(f.text()))
	}
	fields := map[string]field{}
	for _, key := range slices.Concat(keys, slices.Sorted(maps.Keys(values))) {
		if fields[key] = fieldOf(strings.TrimPrefix(f.path+"."+key, "."), new(values[key])); len(keys) > 0 && !slices.Contains(keys, key) {
			p.fail(fields[key], "no such field: expected %s", strings.Join(keys, ", "))
		}
	}
	return fields
}

func (p *parser) list(f field, most int) (items []field) {
	var values []yaml.Node
	if !f.absent() && f.node.Decode(&values) != nil {
		p.fail(f, "expected a list, found %s", gang.Quote(f.text()))
	}
	if len(values) > most {
		p.fail(f, "more than the limit of %d", most)
		return nil
	}
	for i, value := range values {
		items = append(items, fieldOf(fmt.Sprintf("%s[%d]", f.path, i), &value))
	}
	return items
}

func (p *parser) name(f field) string {
	switch {
	case f.absent():
		p.fail(f, "required")
	case len(validation.IsDNS1123Label(f.text())) > 0:
		p.fail(f, "%s is not a name of up to 63 lower-case letters, digits and '-'", gang.Quote(f.text()))
	}
	return f.text()
}

func (p *parser) duration(f field, least time.Duration, into *time.Duration) {
	if f.absent() {
		return
	}
	var err error
	if *into, err = gang.ParseDuration(f.text(), least); err != nil {
		p.fail(f, "%s", err)
	}
}

package schedconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is a configuration as the operator saved it.
type file struct {
	text      []byte // UTF-8 without a byte order mark, and with LF
	crlf      bool
	documents []*yaml.Node
}

func parseFile(data []byte) (*file, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("not text: %w", err)
	}
	f := &file{text: bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))}
	f.crlf = len(f.text) < len(data)
	if !bytes.HasSuffix(f.text, []byte("\n")) {
		f.text = append(f.text, '\n') // Or the parser would tie a last comment to the line above it.
	}
	source := f.text
	if json.Valid(source) {
		source = jsonString.ReplaceAllFunc(source, plainEscapes)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil {
			return nil, fmt.Errorf("neither YAML nor JSON: %w", err)
		}
		f.documents = append(f.documents, &document)
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// plainEscapes respells a JSON string without the escapes that the YAML parser lacks: \/ and surrogate pairs.
func plainEscapes(quoted []byte) []byte {
	var s string
	_ = json.Unmarshal(quoted, &s) // It comes from valid JSON.
	return strconv.AppendQuote(nil, s)
}

// data is what the documents mean. Decoding also finds repeated keys and
// aliases that contain themselves, so the tree is safe to walk afterwards.
func (f *file) data() ([]any, error) {
	data := make([]any, len(f.documents))
	for i, document := range f.documents {
		if err := document.Decode(&data[i]); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// configuration returns the one KubeSchedulerConfiguration in the file.
func (f *file) configuration() (*yaml.Node, error) {
	if _, err := f.data(); err != nil {
		return nil, err
	}
	var config *yaml.Node
	other := ""
	for _, document := range f.documents {
		switch root := document.Content[0]; {
		case text(root, "kind") != kind:
			other += text(root, "kind")
		case config != nil:
			return nil, fmt.Errorf("line %d: a second %s", root.Line, kind)
		default:
			config = root
		}
	}
	switch {
	case config == nil && other == "ConfigMap":
		return nil, fmt.Errorf("this is a ConfigMap: pass the %s that it holds", kind)
	case config == nil:
		return nil, fmt.Errorf("found no document with kind: %s", kind)
	case text(config, "apiVersion") != apiVersion:
		return nil, fmt.Errorf("apiVersion is %q: expected %s", text(config, "apiVersion"), apiVersion)
	}
	return config, checkShape(config)
}

// checkShape makes sure that all that Merge writes into can hold it.
func checkShape(config *yaml.Node) error {
	errs := []error{expect(config, "clientConnection", yaml.MappingNode), expect(config, "leaderElection", yaml.MappingNode)}
	for _, key := range [][2]string{{"profiles", "plugins"}, {"extenders", "tlsConfig"}} {
		if err := expect(config, key[0], yaml.SequenceNode); err != nil {
			return err
		}
		list := get(config, key[0])
		if list == nil {
			continue
		}
		for _, item := range list.Content {
			if resolve(item).Kind != yaml.MappingNode {
				return fmt.Errorf("line %d: each item of %s must be a mapping", item.Line, key[0])
			}
			errs = append(errs, expect(item, key[1], yaml.MappingNode))
		}
	}
	return errors.Join(errs...)
}

func expect(mapping *yaml.Node, key string, kind yaml.Kind) error {
	switch value := get(mapping, key); {
	case value == nil || value.Kind == kind:
		return nil
	case kind == yaml.SequenceNode:
		return fmt.Errorf("line %d: %s must be a list", value.Line, key)
	default:
		return fmt.Errorf("line %d: %s must be a mapping", value.Line, key)
	}
}

// encode writes the file in the format and with the line ends that it came in.
func (f *file) encode() ([]byte, error) {
	encode := f.encodeYAML
	switch {
	case f.unchanged():
		encode = func() ([]byte, error) { return f.text, nil }
	case json.Valid(f.text):
		encode = f.encodeJSON
	}
	out, err := encode()
	if f.crlf {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	return out, err
}

func (f *file) unchanged() bool {
	original, err := parseFile(f.text)
	if err != nil {
		return false
	}
	before, _ := original.data()
	after, err := f.data()
	return err == nil && reflect.DeepEqual(before, after)
}

func (f *file) encodeYAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, document := range f.documents {
		// kube-scheduler would take a file that starts with a brace for JSON.
		document.Content[0].Style &^= yaml.FlowStyle
		plainMergeKeys(document)
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return f.withLostComments(out.Bytes()), err
}

var comment = regexp.MustCompile(`(?m)(?:^|[ \t])(#.*?)[ \t]*$`)

// withLostComments appends the comments that the parser has no place for, such as one after an opening bracket.
func (f *file) withLostComments(out []byte) []byte {
	seen := map[string]int{}
	for _, match := range comment.FindAllSubmatch(f.text, -1) {
		seen[string(match[1])]++
		if bytes.Count(out, match[1]) < seen[string(match[1])] {
			out = fmt.Appendf(out, "%s\n", match[1])
		}
	}
	return out
}

// plainMergeKeys keeps the encoder from writing << as "!!merge <<".
func plainMergeKeys(n *yaml.Node) {
	if n.Tag == "!!merge" {
		n.Tag = ""
	}
	for _, item := range n.Content {
		plainMergeKeys(item)
	}
}

func (f *file) encodeJSON() ([]byte, error) {
	var out bytes.Buffer
	err := json.Indent(&out, append(appendJSON(nil, f.documents[0].Content[0]), '\n'), "", "  ")
	return out.Bytes(), err
}

// appendJSON keeps the order of keys and the spelling of numbers, which a trip
// through a Go map would not.
func appendJSON(out []byte, n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		if n.ShortTag() != "!!str" {
			return append(out, n.Value...)
		}
		quoted, _ := json.Marshal(n.Value)
		return append(out, quoted...)
	}
	brackets := "[]"
	if n.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, item := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			out = append(out, ':')
		} else if i > 0 {
			out = append(out, ',')
		}
		out = appendJSON(out, item)
	}
	return append(out, brackets[1])
}

package offline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
)

// MaxFileBytes is far above any manifest, and keeps a wrong file from filling the memory.
const MaxFileBytes = 64 << 20

// Document is one object of a file.
type Document struct {
	metav1.TypeMeta
	File string
	// Line is where the object, or the List that holds it, starts.
	Line int
	JSON []byte
}

// Read splits a file into objects. It takes YAML or JSON with any number of
// documents, Lists, comments, any line ending, and UTF-8 or marked UTF-16.
func Read(file string, r io.Reader) ([]Document, error) {
	documents, err := read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", gang.PlainText(file, 200), gang.PlainText(err.Error(), 300))
	}
	for i := range documents {
		documents[i].File = file
	}
	return documents, nil
}

func read(r io.Reader) ([]Document, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	values, isJSON := splitJSON(text)
	if !isJSON {
		if values, err = splitYAML(text); err != nil {
			return nil, err
		}
	}
	var documents []Document
	for _, value := range values {
		objects, err := flatten(value)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", value.Line, err)
		}
		documents = append(documents, objects...)
	}
	return documents, nil
}

func readText(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())), MaxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > MaxFileBytes:
		return nil, fmt.Errorf("larger than the limit of %d MiB", MaxFileBytes>>20)
	}
	// Files that were joined with cat keep their marks.
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\n\ufeff", "\n").Replace(strings.ReplaceAll(string(text), "\r\n\ufeff", "\n")))
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return text, nil
}

// splitJSON reads values that follow one another, as jq prints them. Anything
// else is left to the YAML parser, which also names the line of a fault in JSON.
func splitJSON(text []byte) (values []Document, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	line, counted := 1, 0
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		values = append(values, Document{Line: line, JSON: value})
	}
}

// splitYAML finds the documents with a parser that knows lines, and converts
// each with kubectl's own, so that `no` and 0400 mean what they will in the cluster.
func splitYAML(text []byte) ([]Document, error) {
	var values []Document
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	for {
		var document yamlv3.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w%s", err, likelyCause(text))
		}
		root := document.Content[0]
		if err := checkKeys(root); err != nil {
			return nil, err
		}
		single, err := yamlv3.Marshal(root)
		if err == nil {
			single, err = yaml.YAMLToJSON(single)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", root.Line, err)
		}
		values = append(values, Document{Line: root.Line, JSON: single})
	}
}

// likelyCause names what a paste or an editor leaves behind, which the parser only calls a bad token.
func likelyCause(text []byte) string {
	number, isJSON := 0, bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	for line := range strings.Lines(string(text)) {
		number++
		switch bare := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(bare, "```"):
			return fmt.Sprintf(" (line %d is a Markdown fence: remove it)", number)
		case strings.HasPrefix(bare, "\t") && !isJSON:
			return fmt.Sprintf(" (line %d is indented with a tab: use spaces)", number)
		case strings.HasPrefix(bare, "//"):
			return fmt.Sprintf(" (line %d is a // comment: use #)", number)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf(" (line %d has a no-break space: use a plain one)", number)
		case strings.HasPrefix(bare, "{{"):
			return fmt.Sprintf(" (line %d is a template: check what helm template prints)", number)
		}
	}
	return ""
}

// checkKeys names the line of two slips that JSON would hide: a key written
// twice, and a value of Muster's that needs quotes. It drops comments on the
// way, which the encoder can put where they break a flow mapping.
func checkKeys(node *yamlv3.Node) error {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	seen := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Kind == yamlv3.ScalarNode {
			key, value := child.Value, node.Content[i+1]
			if first, twice := seen[key]; twice && key != "<<" {
				return fmt.Errorf("line %d: %s is already set on line %d: keep one", child.Line, gang.Quote(key), first)
			}
			seen[key] = child.Line
			if tag := value.ShortTag(); strings.HasPrefix(key, gang.Prefix) && (tag == "!!int" || tag == "!!float" || tag == "!!bool") && key != string(gang.Marker) {
				return fmt.Errorf("line %d: labels and annotations are text: write %s: %s", child.Line, key, gang.Quote(value.Value))
			}
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

// flatten opens Lists and arrays. The items of a JobList, as the API sends it, have no kind of their own.
func flatten(value Document) ([]Document, error) {
	var head struct {
		metav1.TypeMeta
		Items json.RawMessage `json:"items"`
	}
	var inherited metav1.TypeMeta
	switch {
	case string(value.JSON) == "null":
		return nil, nil
	case value.JSON[0] == '[':
		head.Items = value.JSON
	case value.JSON[0] != '{' || kjson.UnmarshalCaseSensitivePreserveInts(value.JSON, &head) != nil:
		return nil, errors.New("expected a Kubernetes object, with apiVersion and kind")
	case strings.HasSuffix(head.Kind, "List") && head.Items != nil:
		inherited = metav1.TypeMeta{APIVersion: head.APIVersion, Kind: strings.TrimSuffix(head.Kind, "List")}
	default:
		value.APIVersion, value.Kind = cmp.Or(head.APIVersion, value.APIVersion), cmp.Or(head.Kind, value.Kind)
		if value.APIVersion == "" || value.Kind == "" {
			return nil, errors.New("the object needs both apiVersion and kind")
		}
		return []Document{value}, nil
	}
	var items []json.RawMessage
	if json.Unmarshal(head.Items, &items) != nil {
		return nil, errors.New("items is not a list")
	}
	var documents []Document
	for i, item := range items {
		objects, err := flatten(Document{TypeMeta: inherited, Line: value.Line, JSON: item})
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		documents = append(documents, objects...)
	}
	return documents, nil
}

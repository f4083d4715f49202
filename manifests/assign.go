package manifests

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// scalarParser reads the right-hand side of one assignment.
type scalarParser func(string) (any, error)

func verbatim(text string) (any, error) { return text, nil }

func fileContents(path string) (any, error) {
	data, err := os.ReadFile(path)
	return string(data), err
}

// typed follows Helm: booleans, null and whole numbers without a leading zero.
func typed(text string) (any, error) {
	switch strings.ToLower(text) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	case "null":
		return nil, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && (text == "0" || text[0] != '0') {
		return n, nil
	}
	return text, nil
}

// assign applies a line in the syntax of Helm's --set: a.b=1,c[0].d=x,e={y,z}.
// A backslash takes the meaning from the character after it.
func assign(tree values, line string, parse scalarParser) error {
	for line != "" {
		key, rest, found := cut(line, '=')
		if _, _, comma := cut(key, ','); !found || comma || key == "" {
			return fmt.Errorf(`expected key=value at %q (a comma in a value is written \,)`, line)
		}
		value, rest, err := readValue(rest, parse)
		if err != nil {
			return err
		}
		if err := store(tree, key, value); err != nil {
			return err
		}
		line = rest
	}
	return nil
}

func readValue(line string, parse scalarParser) (value any, rest string, err error) {
	if !strings.HasPrefix(line, "{") {
		text, rest, _ := cut(line, ',')
		value, err := parse(unescape(text))
		return value, rest, err
	}
	items, rest, closed := cut(line[1:], '}')
	if !closed {
		return nil, "", fmt.Errorf("the list %q has no closing brace", line)
	}
	list := []any{}
	for items != "" {
		var text string
		text, items, _ = cut(items, ',')
		item, err := parse(unescape(text))
		if err != nil {
			return nil, "", err
		}
		list = append(list, item)
	}
	return list, strings.TrimPrefix(rest, ","), nil
}

var segment = regexp.MustCompile(`^((?:[^\\\[\]]|\\.)+)(?:\[(\d{1,3})\])?$`)

// store puts value at a path such as a.b[0].c, making what is missing on the way.
func store(tree values, path string, value any) error {
	head, rest, deeper := cut(path, '.')
	parts := segment.FindStringSubmatch(head)
	if parts == nil {
		return fmt.Errorf("%q is no part of a key: expected name or name[0]", head)
	}
	fill := func(old any) (any, error) {
		if !deeper {
			return value, nil
		}
		below, ok := old.(values)
		if !ok {
			below = values{}
		}
		return below, store(below, rest, value)
	}
	key := unescape(parts[1])
	var err error
	if parts[2] == "" {
		tree[key], err = fill(tree[key])
		return err
	}
	i, _ := strconv.Atoi(parts[2])
	list, _ := tree[key].([]any)
	list = append(list, make([]any, max(0, i+1-len(list)))...)
	list[i], err = fill(list[i])
	tree[key] = list
	return err
}

// cut is strings.Cut, but passes over an escaped separator.
func cut(text string, separator byte) (before, after string, found bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case separator:
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

var escape = regexp.MustCompile(`\\(.)`)

func unescape(text string) string { return escape.ReplaceAllString(text, "$1") }

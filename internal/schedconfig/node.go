package schedconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Editing a YAML tree in place. Reads follow aliases and merge keys. Writes
// copy what an alias points to first, so that they change only one place.

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// index is where a mapping holds the value of key itself, or -1.
func index(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}

// get returns nil for a key that is absent or null.
func get(mapping *yaml.Node, key string) *yaml.Node {
	mapping = resolve(mapping)
	if i := index(mapping, key); i >= 0 {
		if value := resolve(mapping.Content[i]); value.ShortTag() != "!!null" {
			return value
		}
		return nil
	}
	i := index(mapping, "<<")
	if i < 0 {
		return nil
	}
	bases := mapping.Content[i : i+1]
	if bases[0].Kind == yaml.SequenceNode {
		bases = bases[0].Content
	}
	for _, base := range bases {
		if value := get(base, key); value != nil {
			return value
		}
	}
	return nil
}

func text(mapping *yaml.Node, key string) string {
	if value := get(mapping, key); value != nil {
		return value.Value
	}
	return ""
}

// put replaces or appends the value of key, and keeps the old value's comments.
func put(mapping *yaml.Node, key string, value *yaml.Node) {
	i := index(mapping, key)
	if i < 0 {
		add(mapping, nodeOf(key), value)
		return
	}
	old := mapping.Content[i]
	if value.Kind == yaml.ScalarNode {
		value.LineComment = old.LineComment
	} else if old.LineComment != "" {
		mapping.Content[i-1].LineComment = old.LineComment
	}
	value.HeadComment, value.FootComment = old.HeadComment, old.FootComment
	if old.Anchor == "" {
		mapping.Content[i] = value
		return
	}
	value.Anchor = old.Anchor
	*old = *value
}

func set[T string | bool | int](mapping *yaml.Node, key string, value T) {
	wanted := nodeOf(value)
	if old := get(mapping, key); old == nil || old.Value != wanted.Value || old.ShortTag() != wanted.ShortTag() {
		put(mapping, key, wanted)
	}
}

func setDefault(mapping *yaml.Node, key, value string) {
	if text(mapping, key) == "" {
		set(mapping, key, value)
	}
}

// add appends to a collection. One that was written as [] or {} becomes a block.
func add(collection *yaml.Node, items ...*yaml.Node) {
	if len(collection.Content) == 0 {
		collection.Style = 0
	}
	collection.Content = append(collection.Content, items...)
}

// child returns the collection under key, ready for writing.
func child(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	switch value, i := get(mapping, key), index(mapping, key); {
	case value == nil || len(value.Content) == 0:
		put(mapping, key, &yaml.Node{Kind: kind})
	case i < 0 || mapping.Content[i] != value:
		put(mapping, key, clone(value))
	}
	return mapping.Content[index(mapping, key)]
}

// own returns an item of a sequence, ready for writing.
func own(sequence *yaml.Node, i int) *yaml.Node {
	if alias := sequence.Content[i]; alias.Kind == yaml.AliasNode {
		sequence.Content[i] = clone(alias)
		sequence.Content[i].HeadComment = alias.HeadComment + alias.LineComment
	}
	return sequence.Content[i]
}

// clone copies the data alone: no comments, anchors or aliases.
func clone(n *yaml.Node) *yaml.Node {
	n = resolve(n)
	c := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Content: slices.Clone(n.Content)}
	for i, item := range c.Content {
		c.Content[i] = clone(item)
	}
	return c
}

func nodeOf[T string | bool | int | extender | pluginSet](value T) *yaml.Node {
	var n yaml.Node
	if err := n.Encode(value); err != nil {
		panic(err) // None of these types can fail to encode.
	}
	return &n
}

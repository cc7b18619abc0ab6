package source

import (
	"bytes"
	"encoding/json"
)

// Kind is the type of a Node, in JSON's terms.
type Kind uint8

// The kinds of Node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// String names the kind as a message to a user would.
func (k Kind) String() string {
	return [...]string{"null", "true or false", "a number", "a string", "a list", "a set of keys"}[k]
}

// Node is a JSON, YAML or TOML value and the place where the user wrote it.
type Node struct {
	Kind Kind
	// Text is a String's content, or the JSON literal of a Bool or Number.
	Text   string
	Pos    Position
	Items  []*Node
	Fields []Field
}

// Field is one key of a Map. Pos is the place of the key.
type Field struct {
	Key   string
	Pos   Position
	Value *Node
}

// Field returns the last field with the key, which is the one that decoders
// keep, or nil. The receiver may be nil.
func (n *Node) Field(key string) *Field {
	if n == nil {
		return nil
	}
	for i := len(n.Fields) - 1; i >= 0; i-- {
		if n.Fields[i].Key == key {
			return &n.Fields[i]
		}
	}
	return nil
}

// Get follows the keys down from n, and returns nil if one is absent.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		field := n.Field(key)
		if field == nil {
			return nil
		}
		n = field.Value
	}
	return n
}

// At is the place of the value under the keys, or of its nearest parent that exists.
func (n *Node) At(keys ...string) Position {
	for ; len(keys) > 0; keys = keys[:len(keys)-1] {
		if found := n.Get(keys...); found != nil {
			return found.Pos
		}
	}
	if n == nil {
		return Position{}
	}
	return n.Pos
}

// Str is the content of a String, and empty for nil and for other kinds.
func (n *Node) Str() string {
	if n == nil || n.Kind != String {
		return ""
	}
	return n.Text
}

// Elements are the items of a List, and none for nil and for other kinds.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// JSON encodes the value compactly, with keys in their written order.
func (n *Node) JSON() []byte {
	var out bytes.Buffer
	n.writeJSON(&out)
	return out.Bytes()
}

func (n *Node) writeJSON(out *bytes.Buffer) {
	switch n.Kind {
	case Null:
		out.WriteString("null")
	case Bool, Number:
		out.WriteString(n.Text)
	case String:
		writeJSONString(out, n.Text)
	case List:
		out.WriteByte('[')
		for i, item := range n.Items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.writeJSON(out)
		}
		out.WriteByte(']')
	case Map:
		out.WriteByte('{')
		for i, field := range n.Fields {
			if i > 0 {
				out.WriteByte(',')
			}
			writeJSONString(out, field.Key)
			out.WriteByte(':')
			field.Value.writeJSON(out)
		}
		out.WriteByte('}')
	}
}

func writeJSONString(out *bytes.Buffer, text string) {
	quoted, _ := json.Marshal(text) // a string always encodes
	out.Write(quoted)
}

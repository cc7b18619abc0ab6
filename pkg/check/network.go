package check

import (
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// network is a NAD as Multus runs it.
type network struct {
	*nad.Network
	// cniName is the config's name, for which Multus takes the NAD's if there is none.
	cniName string
	isList  bool
	// plugins is empty if the config is absent or does not parse.
	plugins []plugin
}

// plugin is the config of one plugin of a network.
type plugin struct {
	config
	typ string
}

func newNetwork(n *nad.Network) *network {
	result := &network{Network: n, cniName: n.Name}
	if n.ConfigTree == nil || n.ConfigTree.Kind != source.Map {
		return result
	}
	top := config{n.ConfigTree}
	if name := top.Get("name").Str(); name != "" {
		result.cniName = name
	}
	// A type at the top makes Multus ignore any list.
	if typ := top.str("type"); typ != "" || top.Get("plugins") == nil {
		result.plugins = []plugin{{top, typ}}
		return result
	}
	result.isList = true
	for _, item := range top.Get("plugins").Elements() {
		result.plugins = append(result.plugins, plugin{config{item}, config{item}.str("type")})
	}
	return result
}

// config reads a set of keys as plugins do, with encoding/json: case does not
// count, the last of equal keys wins, and null is the same as absent. Its
// methods give zero values for what is absent or has another type.
type config struct{ *source.Node }

func (c config) field(key string) *source.Field {
	if c.Node == nil {
		return nil
	}
	for i := len(c.Fields) - 1; i >= 0; i-- {
		if field := &c.Fields[i]; len(field.Key) == len(key) && strings.EqualFold(field.Key, key) && field.Value.Kind != source.Null {
			return field
		}
	}
	return nil
}

func (c config) value(key string) *source.Node {
	if field := c.field(key); field != nil {
		return field.Value
	}
	return nil
}

func (c config) has(key string) bool { return c.field(key) != nil }

func (c config) child(key string) config { return config{c.value(key)} }

func (c config) str(key string) string { return c.value(key).Str() }

func (c config) list(key string) []*source.Node { return c.value(key).Elements() }

func (c config) isTrue(key string) bool {
	value := c.value(key)
	return value != nil && value.Kind == source.Bool && value.Text == "true"
}

func (c config) integer(key string) int64 {
	value := c.value(key)
	if value == nil || value.Kind != source.Number {
		return 0
	}
	number, _ := strconv.ParseInt(value.Text, 10, 64) // the key's type is checked elsewhere
	return number
}

// at is the place of the key's value, or of c if the key is absent.
func (c config) at(key string) source.Position {
	if value := c.value(key); value != nil {
		return value.Pos
	}
	return c.At()
}

// keyAt is the place of the key itself, or of c if the key is absent.
func (c config) keyAt(key string) source.Position {
	if field := c.field(key); field != nil {
		return field.Pos
	}
	return c.At()
}

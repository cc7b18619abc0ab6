package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// network is a NAD as Multus runs it.
type network struct {
	*nad.Network
	// cniName is the config's name, for which Multus takes the NAD's if there is none.
	cniName string
	isList  bool
	// plugins is empty if the config is absent or does not parse.
	plugins    []plugin
	addressing addressing
	// pool is the spec's, if the first plugin names one that it has.
	pool *spec.Pool
	// isDuplicate says that an earlier network has the same namespace and name.
	isDuplicate bool
}

// plugin is the config of one plugin of a network.
type plugin struct {
	config
	typ string
	// known is nil for a plugin that is not in pluginTypes.
	known *pluginType
}

func newPlugin(node *source.Node) plugin {
	typ := config{node}.str("type")
	return plugin{config{node}, typ, pluginTypes[cniconf.Canonical(typ)]}
}

// referenceType is the plugin's type, or that of the reference plugin of which it is a renamed copy.
func (p plugin) referenceType() string { return cniconf.Canonical(p.typ) }

func (p plugin) is(types ...string) bool { return slices.Contains(types, p.referenceType()) }

// hasArguments is true of a config that holds what a pod would ask for, which may override its own keys.
func (p plugin) hasArguments() bool { return p.has("args") || p.has("runtimeConfig") }

func (p plugin) isPassthru() bool { return cniconf.IsPassthru(p.referenceType(), p.str("mode")) }

// declares reports whether p asks for a capability, whose name is case-sensitive.
func (p plugin) declares(capability string) bool {
	value := p.value("capabilities").Get(capability)
	return value != nil && value.Kind == source.Bool && value.Text == "true"
}

func (p plugin) setting(key string) setting { return setting{p.value(key), key, p.typ} }

func newNetwork(n *nad.Network) *network {
	result := &network{Network: n, cniName: n.Name}
	if n.ConfigTree == nil || n.ConfigTree.Kind != source.Map {
		return result
	}
	top := config{n.ConfigTree}
	if name := top.Get("name").Str(); name != "" {
		result.cniName = name
	}
	// Rules need the positions that cniconf.Parse drops. A test holds both to the same plugins.
	result.isList = top.str("type") == "" && top.Get("plugins") != nil
	if result.isList {
		for _, item := range top.Get("plugins").Elements() {
			result.plugins = append(result.plugins, newPlugin(item))
		}
	} else {
		result.plugins = []plugin{newPlugin(top.Node)}
	}
	result.addressing = newAddressing(result.plugins)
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
		if field := &c.Fields[i]; len(field.Key) == len(key) && strings.EqualFold(field.Key, key) {
			if field.Value.Kind == source.Null {
				return nil
			}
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
	number, _ := wholeNumber(value)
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

// placeOfMissing is where to report that a key is wanted: at its value, at a
// key that may be meant for it, or at the type that wants it.
func (c config) placeOfMissing(key string) source.Position {
	if c.has(key) {
		return c.at(key)
	}
	for _, field := range c.Fields {
		if field.Key != "type" && field.Key != "name" &&
			(suggest.Closest(field.Key, []string{key}) != "" || synonymIn(keys{key: nil}, field.Key) != "") {
			return field.Pos
		}
	}
	return c.at("type")
}

// lacks is also true of an empty string.
func (c config) lacks(key string) bool { return isUnset(c.value(key)) }

func isUnset(value *source.Node) bool {
	return value == nil || value.Kind == source.Null || value.Kind == source.String && value.Text == ""
}

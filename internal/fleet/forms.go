package fleet

import (
	_ "embed"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// formsJSON is written by make generate from pkg/check's keys, since pkg/layer may not import those. Its keys are
// "PLUGIN path.to.key" in lower case. The plugin * has the keys of every config, and the key * is any key.
//
//go:embed forms.json
var formsJSON []byte

var configForms = sync.OnceValue(func() (forms map[string]site.Form) {
	_ = json.Unmarshal(formsJSON, &forms) // A test reads every entry.
	return forms
})

var metadataForms = map[string]site.Form{
	"name": {Type: site.ObjectName}, "namespace": {Type: site.ObjectName}, "labels": {Type: site.Label},
}

// hostForm is the form of a key of an uplink, a bridge or a pool.
func (f *Fleet) hostForm(key string) site.Form {
	switch key {
	case "mtu":
		return site.Form{Type: site.MTU}
	case "vlan":
		return site.Form{Type: site.Number, Max: site.MaxVLAN}
	case "match.macs":
		return site.Form{Type: site.MACPattern}
	case "vfs":
		return site.Form{Type: site.Number, Min: 1, Max: site.MaxVFs}
	case "bond.miimon":
		return site.Form{Type: site.Number, Min: 1, Max: math.MaxInt32}
	case "resource":
		return site.Form{Type: site.Resource}
	case "uplink", "bond.ports":
		return site.Form{Choices: slices.Sorted(maps.Keys(f.spec.Uplinks))}
	}
	return site.Form{Choices: choicesOf(key)}
}

// choicesOf has the choices that the spec's reader holds such a key to, if any.
func choicesOf(key string) []string {
	for prefix, table := range map[string][]reflect.Type{
		"": {reflect.TypeFor[spec.Uplink](), reflect.TypeFor[spec.Pool]()}, "bond.": {reflect.TypeFor[spec.Bond]()},
	} {
		for _, t := range table {
			for _, field := range reflect.VisibleFields(t) {
				if enum := field.Tag.Get("enum"); enum != "" && prefix+field.Tag.Get("json") == key {
					return strings.Split(enum, ",")
				}
			}
		}
	}
	return nil
}

// findInConfig adds the slots of a CNI config, or of one plugin in its list.
func (f *Fleet) findInConfig(config *source.Node) {
	plugin := typeOf(config)
	for _, field := range config.Fields {
		f.refuseInKey(field)
		switch key := strings.ToLower(field.Key); {
		case key == "plugins" && field.Value.Kind == source.List:
			for _, item := range field.Value.Items {
				if item.Kind == source.Map {
					f.findInConfig(item)
				} else {
					f.eachValue(item, nil, func(node *source.Node, _ []string) { f.refuseAsPlugin(node) })
				}
			}
		case key == "ipam" && field.Value.Kind == source.Map:
			f.eachValue(field.Value, nil, func(node *source.Node, path []string) {
				f.addConfigSlot(node, typeOf(field.Value), "ipam.", path)
			})
		default:
			f.eachValue(field.Value, []string{field.Key}, func(node *source.Node, path []string) {
				f.addConfigSlot(node, plugin, "", path)
			})
		}
	}
}

// typeOf reads type as a plugin does: in any case, and the last one wins.
func typeOf(config *source.Node) (plugin string) {
	for _, field := range config.Fields {
		if strings.EqualFold(field.Key, "type") {
			plugin = cniconf.Canonical(field.Value.Str())
		}
	}
	return plugin
}

func (f *Fleet) addConfigSlot(node *source.Node, plugin, prefix string, path []string) {
	key := strings.Join(path, ".")
	if slices.Contains([]string{"type", "ipam", "plugins"}, strings.ToLower(key)) {
		f.refuseAsPlugin(node)
		return
	}
	form, known := knownForm(plugin, strings.ToLower(key))
	if !known {
		form = f.guessForm(node, path[len(path)-1])
	}
	if plugin == cniconf.SRIOV && strings.EqualFold(key, "pool") {
		form.Choices = slices.Sorted(maps.Keys(f.spec.SRIOV))
	}
	f.addSlot(node, prefix+key, form)
}

func knownForm(plugin, key string) (site.Form, bool) {
	parent, _, _ := strings.Cut(key, ".")
	for _, entry := range []string{plugin + " " + key, plugin + " " + parent + ".*", "* " + key, "* " + parent + ".*"} {
		if form, known := configForms()[entry]; known {
			return form, true
		}
	}
	return site.Form{}, false
}

// guessForm is for a key that netlayer does not know, such as one of another project's plugin.
func (f *Fleet) guessForm(node *source.Node, key string) site.Form {
	name := site.NamesIn(node.Text, f.spec.Declares)[0]
	written := f.defaults[site.Key(name)]
	switch {
	case node.Kind != source.String: // It has no quotes around it.
		return site.Form{Type: site.Scalar}
	case node.Text != "${"+name+"}":
	case written != nil && written.Value.Kind == source.Bool:
		return site.Form{Type: site.Boolean}
	case written != nil && written.Value.Kind == source.Number && strings.ContainsAny(written.Value.Text, ".e"):
		return site.Form{Type: site.Scalar}
	case written != nil && written.Value.Kind == source.Number:
		return site.Form{Type: site.Number}
	case written != nil:
	case usualType(key) != site.Text:
		return site.Form{Type: usualType(key)}
	default:
		f.checkUntyped(node, name, key)
	}
	return site.Form{}
}

// usualType is Number or Boolean if several known plugins have the key and all agree, as on mtu and vlan.
func usualType(key string) site.Type {
	types := map[site.Type]int{}
	for entry, form := range configForms() {
		if _, known, _ := strings.Cut(entry, " "); strings.EqualFold(known, key) {
			if form.Type == site.MTU {
				form.Type = site.Number
			}
			types[form.Type]++
		}
	}
	for _, usual := range []site.Type{site.Number, site.Boolean} {
		if len(types) == 1 && types[usual] > 1 {
			return usual
		}
	}
	return site.Text
}

package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/utils"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleTypeMissing = source.Rule{Name: "type-missing", Doc: "A config, or a plugin in its list, has no `type`."}
	ruleTypeBeside  = source.Rule{
		Name: "type-beside-plugins",
		Doc:  "A config has both `type` and `plugins`, so Multus never reads the list.",
	}
	ruleTypeUnknown = source.Rule{
		Name: "type-unknown",
		Doc:  "A `type` looks like a typo of a known plugin, or cannot name a binary. Other unknown types pass.",
	}
	ruleConfigEmpty = source.Rule{
		Name: "config-empty",
		Doc:  "`spec.config` is empty or missing, so Multus looks on the node, where netlayer bakes no config.",
	}
	ruleConfigName = source.Rule{Name: "config-name-invalid", Doc: "libcni refuses the config's `name`."}

	configRules = []source.Rule{ruleTypeMissing, ruleTypeBeside, ruleTypeUnknown, ruleConfigEmpty, ruleConfigName}
)

// listKeys are those of a config that has plugins and no type.
var listKeys = keys{
	"cniVersion": aString, "cniVersions": someStrings, "name": aString, "type": aString, "plugins": nil,
	"disableCheck": aBool, "disableGC": aBool, "loadOnlyInlinedPlugins": nil,
}

func checkConfig(c *checker, n *network) {
	if n.Config == "" {
		c.checkEmptyConfig(n)
	}
	if n.ConfigTree == nil || n.ConfigTree.Kind != source.Map {
		return
	}
	top := config{n.ConfigTree}
	if top.str("type") != "" && len(top.list("plugins")) > 0 {
		c.errorf(ruleTypeBeside, top.keyAt("plugins"),
			"with a type beside it, Multus never reads this list and runs only %q with the keys at the top; "+
				"remove the type at %s", top.str("type"), top.keyAt("type"))
	}
	if name := top.Field("name"); name != nil && name.Value.Str() != n.Name &&
		(name.Value.Kind == source.Null ||
			name.Value.Str() != "" && utils.ValidateNetworkName(name.Value.Text) != nil) {
		c.errorf(ruleConfigName, name.Value.Pos,
			"libcni refuses the network name %s, so pods would not start; "+
				"start with a letter or digit and use only those, '-', '_' and '.', or leave it out to get the NAD's",
			name.Value.JSON())
	}
	if n.isList {
		c.checkList(n)
	}
	for _, p := range n.plugins {
		c.checkPlugin(n, p)
	}
	c.checkVersion(n)
	c.checkChain(n)
}

// checkEmptyConfig accepts a NAD with no spec or with {}, the usual ways to name a
// config on the node, unless it is to be baked.
func (c *checker) checkEmptyConfig(n *network) {
	body, written := n.Tree.Get("spec"), n.Tree.Get("spec", "config")
	isBlank := written != nil && (written.Kind == source.Null || written.Kind == source.String)
	// The reader reports a config that is outdented.
	isCutOff := body != nil && body.Kind == source.Null && n.Tree.Get("config") == nil
	isAbsent := body == nil || body.Kind == source.Map && len(body.Fields) == 0
	if isBlank || isCutOff || isAbsent && c.spec != nil {
		c.warnf(ruleConfigEmpty, n.Tree.At("spec", "config"),
			"with no config, pods start only if a file on the node defines a network named %q; "+
				"put the JSON in spec.config", n.Name)
	}
}

func (c *checker) checkList(n *network) {
	top := config{n.ConfigTree}
	if len(n.plugins) == 0 {
		c.errorf(ruleTypeMissing, top.at("plugins"),
			`the config runs no plugin, so pods would not start; make plugins a list such as [{"type": "bridge"}]`)
	}
	c.checkKeys(top, "a list of plugins", listKeys, func(key string) string {
		if commonKeys.has(key) {
			return "move it into the plugin that it is for"
		}
		return n.pluginFor(key)
	})
}

// pluginFor is the cure for a key that another plugin of the list has, or empty.
func (n *network) pluginFor(key string) string {
	const longestUsualList = 8
	for _, p := range n.plugins[:min(len(n.plugins), longestUsualList)] {
		if p.known != nil && p.known.keys.has(key) {
			return "move it into the " + p.typ + " plugin"
		}
	}
	return ""
}

func (c *checker) checkPlugin(n *network, p plugin) {
	if p.typ == "" {
		c.reportMissingType(n, p)
		return
	}
	c.checkTypeName(p.config)
	c.checkTypes(p.config, commonKeys, "prevResult")
	if p.known == nil || p.known.Role == cniconf.Addresses {
		// libcni and Multus read these keys, whatever the plugin does.
		c.checkTypes(p.config, commonKeys, "cniVersion", "name", "capabilities", "ipam", "dns")
	} else {
		earlier, known := len(c.findings), p.known.keys
		if p.poolName() != "" {
			known = known.with(poolKeys)
		}
		c.checkKeys(withoutReported(n, p), p.typ, known, func(key string) string {
			return misplacedInPlugin(n, p, key)
		})
		if p.declares("mac") {
			allowForPodsMAC(c.findings[earlier:])
		}
		if p.known.check != nil {
			p.known.check(c, n, p)
		}
	}
	c.checkIPAM(n, p)
}

// allowForPodsMAC makes a bad mac a warning, as a plugin never reads it for a pod that brings its own.
func allowForPodsMAC(findings source.Findings) {
	for i, finding := range findings {
		if finding.Rule == ruleMAC.Name {
			findings[i].Severity = source.Warning
		}
	}
}

// checkTypes checks the keys' values, but leaves any further keys in them to the plugin.
func (c *checker) checkTypes(holder config, known keys, names ...string) {
	for _, key := range names {
		value, want := holder.value(key), cmp.Or(known[key], anyObject)
		switch {
		case value == nil:
		case want.keys != nil && value.Kind == source.Map:
			c.checkTypes(config{value}, want.keys, slices.Collect(maps.Keys(want.keys))...)
		default:
			c.checkShape(setting{value, key, "Multus"}, want)
		}
	}
}

// withoutReported leaves out the unknown keys that need no key-unknown: a list
// beside a type has its own rule, and "mode": "bridge" on a bridge, which
// MicroShift's examples have, misleads nobody.
func withoutReported(n *network, p plugin) config {
	skip := func(f source.Field) bool {
		return f.Key == "plugins" && !n.isList && len(f.Value.Items) > 0 ||
			f.Key == "mode" && p.is("bridge") && f.Value.Str() == "bridge"
	}
	if !slices.ContainsFunc(p.Fields, skip) {
		return p.config
	}
	rest := *p.Node
	rest.Fields = slices.DeleteFunc(slices.Clone(p.Fields), skip)
	return config{&rest}
}

func misplacedInPlugin(n *network, p plugin, key string) string {
	if ipam := pluginTypes[p.ipamType()]; ipam != nil && ipam.Role == cniconf.Addresses && ipam.keys.has(key) {
		return "move it into ipam"
	}
	if synonymIn(p.known.keys, key) != "" {
		return ""
	}
	if cure := n.pluginFor(key); cure != "" {
		return cure
	}
	switch {
	case !n.isList && listKeys.has(key):
		return "it works only at the top of a config that has a list of plugins"
	case p.known.Role != cniconf.Main || p.is(ovnOverlay):
		return ""
	case key == "pool":
		return `only "type": "sriov" draws on a pool`
	case p.is(cniconf.SRIOV) && slices.Contains([]string{"uplink", "master", "vfs", "driver", "resource"}, key):
		return "a pool's uplink, vfs, driver and resource belong under [sriov.NAME]"
	case key == "master" && p.is("bridge"):
		return `name the bridge in "bridge"; a NIC joins it on the node, not here`
	case strings.EqualFold(key, "vlan") && p.is("macvlan", "ipvlan"):
		return "make master a VLAN interface, such as eth0.100"
	case pluginTypes["host-local"].keys.has(key):
		return "it belongs in ipam"
	case pluginTypes["tuning"].keys.has(key) && !p.is("ipvlan"):
		return "set it in a tuning plugin after this one"
	}
	return ""
}

func (c *checker) reportMissingType(n *network, p plugin) {
	if p.Kind != source.Map {
		c.errorf(ruleValueType, p.Pos,
			`Multus wants a set of keys for each plugin, not %s, so pods would not start; `+
				`write one such as {"type": "bridge"}`, p.Kind)
		return
	}
	if value := p.value("type"); value != nil && !c.checkKind(setting{value, "type", "Multus"}, aString) {
		return
	}
	for _, field := range p.Fields {
		if near := suggest.Closest(field.Key, []string{"type", "plugins"}); near != "" && near != field.Key &&
			!commonKeys.has(field.Key) && (!n.isList || near == "type") {
			c.errorf(ruleTypeMissing, field.Pos, "the config names no plugin to run, so pods would not start; %s",
				suggest.DidYouMean(near))
			return
		}
	}
	c.errorf(ruleTypeMissing, p.at("type"),
		`the config names no plugin to run, so pods would not start; add a type, such as "type": "bridge"`)
}

package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleIPAMMissing = source.Rule{
		Name: "ipam-missing",
		Doc:  "A needed `ipam`, its `type` or its addresses are missing.",
	}
	ruleNeedsAPI = source.Rule{
		Name: "plugin-needs-api",
		Doc:  "`ignore_k8s_api` is on, but the plugin itself needs the API.",
	}

	ipamRules = []source.Rule{ruleIPAMMissing, ruleNeedsAPI}
)

var dhcpOptions = []string{
	"dhcp-client-identifier", "host-name", "routers", "subnet-mask", "user-class", "vendor-class-identifier",
}

func checkDHCPOption(c *checker, s setting) {
	if _, err := strconv.ParseUint(s.Text, 10, 8); err != nil && s.Text != "" && !slices.Contains(dhcpOptions, s.Text) {
		c.errorf(ruleValueChoice, s.Pos,
			"dhcp has no option %q, so pods would not start; %s, or give the option's number in quotes",
			s.Text, choiceCure("", dhcpOptions))
	}
}

// callsIPAM reports whether p hands its ipam, as it is written, to an IPAM plugin.
func (p plugin) callsIPAM() bool {
	if p.known == nil {
		return p.typ != "" && !slices.Contains(rewritesIPAM, p.typ)
	}
	return p.known.Role == cniconf.Main && !p.is(ovnOverlay) || p.known.Role == cniconf.Addresses
}

func (p plugin) ipamType() string { return p.child("ipam").str("type") }

func (p plugin) givesNoAddress() bool {
	return p.ipamType() == "" && !p.is(ovnOverlay) && !p.isTrue("useInterfaceNetwork")
}

func (c *checker) checkIPAM(n *network, p plugin) {
	ipam, typ := p.child("ipam"), p.ipamType()
	if !p.callsIPAM() {
		if typ != "" && p.known != nil && !p.is(ovnOverlay) {
			c.warnf(ruleKeyIgnored, p.keyAt("ipam"),
				"%s assigns no addresses and ignores ipam; move it into the plugin that makes the interface", p.typ)
		}
		return
	}
	if typ == "" {
		c.checkWithoutIPAM(n, p)
		return
	}
	if strings.EqualFold(typ, "none") {
		c.warnf(ruleTypeUnknown, ipam.at("type"),
			`pods start only if the node has a plugin named %q; for no addresses, write "ipam": {}`, typ)
		return
	}
	c.checkTypeName(ipam)
	known := pluginTypes[typ]
	if known == nil {
		return
	}
	if known.Role != cniconf.Addresses {
		c.errorf(ruleChainOrder, ipam.at("type"),
			"%s is not an IPAM plugin, so pods would not start; use host-local, static, dhcp or whereabouts", typ)
		return
	}
	c.checkKeys(ipam, typ, known.keys, func(key string) string { return misplacedInIPAM(p, key) })
}

func misplacedInIPAM(p plugin, key string) string {
	switch typ := p.ipamType(); {
	case p.known != nil && p.known.keys.has(key):
		return "move it out of ipam, beside the plugin's type"
	case typ == "static" && key == "gateway":
		return "move it into an entry of addresses"
	case typ == "host-local" && key == "exclude":
		return "leave addresses out with rangeStart and rangeEnd, or with several ranges"
	case typ == "dhcp" && pluginTypes["host-local"].keys.has(key):
		return "addresses and routes come from the DHCP server, so remove it"
	}
	return ""
}

func (c *checker) checkWithoutIPAM(n *network, p plugin) {
	ipam := p.child("ipam")
	if value := ipam.value("type"); value != nil && !c.checkKind(setting{value, "type", "Multus"}, aString) ||
		p.known == nil {
		return
	}
	switch {
	case ipam.Node != nil && ipam.Kind != source.Map:
	case slices.ContainsFunc([]string{"subnet", "ranges", "range", "ipRanges", "addresses"}, ipam.has):
		c.errorf(ruleIPAMMissing, p.keyAt("ipam"),
			`ipam has no type, so pods get none of its addresses; add one, such as "type": "host-local"`)
	case p.known.NeedsIPAM && (!p.is("ipvlan") || n.plugins[0].Node == p.Node):
		c.errorf(ruleIPAMMissing, p.placeOfMissing("ipam"),
			`%s cannot work without addresses, so pods would not start; add "ipam" with a type such as host-local`,
			p.typ)
	case ipam.Node != nil &&
		slices.ContainsFunc(ipam.Fields, func(f source.Field) bool { return f.Key != "type" && !isCommentKey(f.Key) }):
		c.warnf(ruleIPAMMissing, p.keyAt("ipam"),
			"ipam has no type, so its settings have no effect and pods get no address; add a type")
	}
}

func checkWithoutAPI(c *checker) {
	if c.spec == nil || !c.spec.Multus.IgnoreK8sAPI {
		return
	}
	for _, n := range c.networks {
		for _, p := range n.plugins {
			for _, holder := range []config{p.config, p.child("ipam")} {
				if kind := cniconf.Lookup(holder.str("type")); kind.NeedsAPI != "" {
					c.warnf(ruleNeedsAPI, holder.at("type"),
						"%s, so ignore_k8s_api cannot give a pod this network while the API is away; "+
							"use %s for pods that must have it then", kind.NeedsAPI, kind.Offline)
					break
				}
			}
		}
	}
}

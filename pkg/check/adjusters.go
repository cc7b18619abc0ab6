package check

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleSysctl     = source.Rule{Name: "sysctl-invalid", Doc: "tuning cannot set this sysctl, or this value, in a pod."}
	ruleCapability = source.Rule{
		Name: "capability-missing",
		Doc:  "A pod's request, such as `ips` or `mac`, needs a capability that no plugin of the network declares.",
	}

	adjusterRules = []source.Rule{ruleSysctl, ruleCapability}
)

var (
	capabilityNames = []string{
		"ips", "mac", "portMappings", "bandwidth", "infinibandGUID", "deviceID", "CNIDeviceInfoFile", "dns", "ipRanges",
		"aliases", "cgroupPath",
	}

	sysctlFamilies = []string{
		"bridge", "core", "ipv4", "ipv6", "mpls", "mptcp", "netfilter", "rds", "sctp", "smc", "tipc", "unix", "vsock",
	}
	// nodeSysctls are often requested, but only the node's namespace can set them.
	nodeSysctls = []string{
		"rmem_max", "wmem_max", "rmem_default", "wmem_default", "netdev_max_backlog", "netdev_budget", "default_qdisc",
		"nf_conntrack_max", "tcp_mem", "udp_mem",
	}
	// usualSysctls are far enough from all others that a near miss is a typo.
	usualSysctls = []string{
		"accept_dad", "accept_local", "accept_ra", "accept_redirects", "accept_source_route", "arp_accept",
		"arp_announce", "arp_filter", "arp_ignore", "arp_notify", "autoconf", "disable_ipv6", "forwarding",
		"ip_forward", "log_martians", "mc_forwarding", "bc_forwarding", "proxy_arp", "proxy_ndp", "rp_filter",
		"secure_redirects", "send_redirects", "somaxconn",
	}
)

func checkCapabilityNames(c *checker, s setting) {
	for _, field := range s.Fields {
		if slices.Contains(capabilityNames, field.Key) {
			continue
		}
		if near := suggest.Closest(field.Key, capabilityNames); near != "" {
			c.warnf(ruleCapability, field.Pos,
				"Multus has no capability %q, so the plugin never gets the pod's request; %s",
				field.Key, suggest.DidYouMean(near))
		}
	}
}

func checkSysctls(c *checker, s setting) {
	for _, field := range s.Fields {
		parts := strings.Split(path.Clean("/"+strings.ReplaceAll(field.Key, ".", "/")), "/")[1:]
		leaf := parts[len(parts)-1]
		switch {
		case parts[0] != "net" || len(parts) == 1:
			c.errorf(ruleSysctl, field.Pos,
				"tuning refuses %q, which is not under net, so pods would not start; "+
					"set it in the pod's securityContext or on the node", field.Key)
		case !slices.Contains(sysctlFamilies, parts[1]):
			c.warnf(ruleSysctl, field.Pos,
				"net.%s is no usual group of sysctls, and pods do not start if one is missing; %s",
				parts[1], suggest.Cure(parts[1], sysctlFamilies))
		case slices.Contains(nodeSysctls, leaf):
			c.warnf(ruleSysctl, field.Pos,
				"most kernels let only the node set %s, and then pods do not start; set it in the node's sysctl.d",
				field.Key)
		case len(parts) > 2 && parts[2] == "conf" && len(parts) != 5:
			c.errorf(ruleSysctl, field.Pos,
				"there is no sysctl %q, so pods would not start; write net.%s.conf.IFNAME.%s, "+
					"in which tuning fills in IFNAME", field.Key, parts[1], leaf)
		case len(parts) == 5 && parts[3] != "IFNAME" && strings.EqualFold(strings.Trim(parts[3], "$<>{}"), "IFNAME"):
			c.errorf(ruleSysctl, field.Pos, "tuning does not fill in %q, so pods would not start; %s",
				parts[3], suggest.DidYouMean("IFNAME"))
		case leaf == "ip_forward" && parts[1] == "ipv6":
			c.errorf(ruleSysctl, field.Pos, "there is no sysctl %q, so pods would not start; %s",
				field.Key, suggest.DidYouMean("net.ipv6.conf.all.forwarding"))
		case slices.Contains(usualSysctls, leaf):
			if text := strings.TrimSpace(field.Value.Str()); text != "" && unicode.IsLetter(rune(text[0])) {
				c.errorf(ruleSysctl, field.Value.Pos,
					`the kernel takes only a number for %s, so pods would not start; write "1" for on and "0" for off`,
					leaf)
			}
		default:
			if near := suggest.Closest(leaf, usualSysctls); near != "" {
				c.warnf(ruleSysctl, field.Pos, "pods start only if the kernel has a sysctl %q; %s",
					leaf, suggest.DidYouMean(near))
			}
		}
	}
}

func checkTuning(c *checker, n *network, p plugin) {
	if p.str("mac") != "" && n.maker(p).is("ipvlan") {
		c.errorf(ruleChainNeeds, p.keyAt("mac"),
			"an ipvlan interface has its master's MAC address and cannot be given another, so pods would not start; "+
				"remove mac, or use macvlan")
	}
}

func checkBandwidth(c *checker, n *network, p plugin) { c.checkLimits(n, p, p.config) }

// checkLimits judges the limits that a bandwidth plugin is given, by its own config or by a pod.
func (c *checker) checkLimits(n *network, p plugin, limits config) {
	limited := false
	for _, way := range []string{"ingress", "egress"} {
		rate, burst := way+"Rate", way+"Burst"
		for _, pair := range [][2]string{{rate, burst}, {burst, rate}} {
			if limits.integer(pair[0]) > 0 && limits.integer(pair[1]) == 0 && limits.str(pair[1]) == "" {
				c.errorf(ruleKeyRequired, limits.keyAt(pair[0]),
					"bandwidth refuses %s without %s, so pods would not start; set both, in bits", pair[0], pair[1])
			}
		}
		if bits := limits.integer(rate); 0 < bits && bits < 8 {
			c.errorf(ruleValueRange, limits.at(rate),
				"%s is in bits a second, and the kernel refuses less than a byte, so pods would not start; "+
					"write 1000000 for 1 Mbit/s", rate)
		}
		limited = limited || limits.integer(rate) > 0
	}
	if maker := n.maker(p); limited &&
		maker.is("macvlan", "ipvlan", "vlan", "dummy", "tap", "sriov", "host-device") {
		c.errorf(ruleChainNeeds, p.at("type"),
			"bandwidth shapes the node's end of a veth and %s makes none, so pods would not start; "+
				"use it with bridge or ptp", maker.typ)
	}
}

func checkPortmap(c *checker, _ *network, p plugin) {
	if p.has("markMasqBit") && p.has("externalSetMarkChain") {
		c.reportConflict(p, "markMasqBit", "externalSetMarkChain")
	}
	backend := p.str("backend")
	if backend == "nftables" && p.has("externalSetMarkChain") {
		c.reportConflict(p, "backend", "externalSetMarkChain")
	}
	for _, key := range []string{"conditionsV4", "conditionsV6"} {
		conditions := p.list(key)
		if len(conditions) == 0 || conditions[0].Str() == "" {
			continue
		}
		syntax := "nftables"
		if strings.ContainsAny(conditions[0].Text[:1], "-!") {
			syntax = "iptables"
		}
		if backend != "" && backend != syntax {
			c.errorf(ruleKeyConflict, p.at(key),
				"%s is written for %s and the backend is %s, so pods would not start; change one", key, syntax, backend)
		} else if backend == "" && syntax == "nftables" {
			c.warnf(ruleKeyConflict, p.at(key),
				`%s is written for nftables, so pods do not start on a node that has iptables; `+
					`add "backend": "nftables"`, key)
		}
	}
	if !p.declares("portMappings") && !p.has("runtimeConfig") {
		c.warnf(ruleCapability, p.at("type"),
			`portmap is never told a pod's ports, so it does nothing; give it "capabilities": {"portMappings": true}`)
	}
}

func checkSBR(c *checker, n *network, p plugin) {
	if maker := n.maker(p); maker.known != nil && maker.known.Role == cniconf.Main && maker.givesNoAddress() {
		c.errorf(ruleChainNeeds, p.at("type"),
			"sbr routes by the pod's address and %s gives it none, so pods would not start; add ipam to %s",
			maker.typ, maker.typ)
	}
	if p.has("table") {
		for _, key := range []string{"gateways", "addSourceHints"} {
			if len(p.list(key)) > 0 || p.isTrue(key) {
				c.warnf(ruleKeyIgnored, p.keyAt(key), "with table, sbr adds no routes and ignores %s; keep one", key)
			}
		}
		return
	}
	taken := map[bool]bool{}
	for _, item := range p.list("gateways") {
		gateway := parseIP(item.Str())
		switch {
		case item.Kind != source.String:
		case !gateway.IsValid():
			c.reportBadAddress(setting{item, "a gateway", p.typ}, "an IP address, such as 192.0.2.1")
		case taken[gateway.Is4()]:
			c.errorf(ruleKeyConflict, item.Pos,
				"sbr takes one gateway of each family, so pods would not start; keep one")
		default:
			taken[gateway.Is4()] = true
			if a := n.addressing; a.hasFamily(gateway) && !a.reaches(gateway) {
				c.reportOffLink(a.certain, item.Pos, gateway, a)
			}
		}
	}
	a := n.addressing
	if gateway := parseIP(a.ipam.str("gateway")); a.typ == cniconf.Whereabouts && gateway.IsValid() &&
		a.hasFamily(gateway) && len(p.list("gateways")) == len(taken) && !taken[!gateway.Is4()] &&
		slices.ContainsFunc(a.subnets, func(s subnet) bool { return !s.isStatic() && !s.gateway.IsValid() }) {
		c.errorf(ruleRoute, a.ipam.at("gateway"),
			"whereabouts gives this gateway to the addresses of both families and sbr cannot route the other "+
				"through it, so pods would not start; list one of each in sbr's gateways, which needs plugins 1.10")
	}
}

func checkVRF(c *checker, _ *network, p plugin) {
	c.require(p, "vrfname", "the name of the VRF to make or join")
}

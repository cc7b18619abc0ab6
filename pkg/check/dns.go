package check

import "github.com/netlayer/netlayer/pkg/source"

var ruleDNSIgnored = source.Rule{
	Name: "dns-ignored",
	Doc:  "A network's DNS settings never reach a pod's `resolv.conf`.",
}

// checkDNS knows that the kubelet alone decides on a pod's resolv.conf. Multus copies a network's settings only to
// network-status.
func (c *checker) checkDNS(n *network, podSpec config) {
	own := podSpec.child("dnsConfig")
	if len(own.list("nameservers")) > 0 || n.hasUnknownEffects() {
		return
	}
	report := func(holder config, key string) {
		c.warnf(ruleDNSIgnored, holder.keyAt(key),
			"a network's %s never reaches a pod's resolv.conf; remove it, or set dnsConfig in the pod, "+
				"with dnsPolicy: None if its servers are to be asked first", key)
	}
	isLost := func(dns config) bool {
		return len(dns.list("nameservers")) > 0 ||
			own.Node == nil && (dns.str("domain") != "" || len(dns.list("search"))+len(dns.list("options")) > 0)
	}
	for _, p := range n.plugins {
		if isLost(p.child("dns")) {
			report(p.config, "dns")
		}
	}
	// A key that the IPAM plugin does not know has a finding already.
	a := n.addressing
	if known := pluginTypes[a.typ]; known != nil {
		if known.keys.has("dns") && isLost(a.ipam.child("dns")) {
			report(a.ipam, "dns")
		}
		if known.keys.has("resolvConf") && a.ipam.str("resolvConf") != "" && podSpec.str("dnsPolicy") != "Default" {
			report(a.ipam, "resolvConf")
		}
	}
}

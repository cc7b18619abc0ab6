package check

import (
	"cmp"
	"slices"

	"github.com/netlayer/netlayer/pkg/source"
)

// podLink is an interface that a network has made in a pod.
type podLink struct {
	network *network
	// mtu is 0 if only the node knows it.
	mtu int64
	pos source.Position
}

// checkBondMTUs follows bond-cni's ValidateMTU, which runs before any plugin that is chained to the bond.
func (c *checker) checkBondMTUs(selections []config, attachments []attachment) {
	if !slices.ContainsFunc(attachments, func(a attachment) bool { return a.network.plugins[0].is("bond") }) {
		return
	}
	links := map[string]podLink{}
	for _, a := range attachments {
		if p := a.network.plugins[0]; p.is("bond") && p.isTrue("linksInContainer") && p.str("mtu") == "" {
			c.checkBondMTU(a, links)
		}
		// tuning takes an MTU from the arguments too.
		if s := selections[a.place]; !s.has("cni-args") {
			links[interfaceOf(s, a.place)] = c.linkOf(a.network)
		}
	}
}

func (c *checker) checkBondMTU(a attachment, links map[string]podLink) {
	bond := a.network.plugins[0]
	var smallest podLink
	for _, name := range bond.podLinks() {
		if link := links[name]; link.mtu >= minLinkMTU && (smallest.mtu == 0 || link.mtu < smallest.mtu) {
			smallest = link
		}
	}
	mtu := cmp.Or(bond.integer("mtu"), ethernetMTU)
	if smallest.mtu == 0 || mtu <= smallest.mtu {
		return
	}
	certain := c.inOneCluster(a.pos, a.network.Tree.Pos) && c.inOneCluster(a.pos, smallest.network.Tree.Pos)
	c.reportf(certain, ruleBondMTU, bond.placeOfMissing("mtu"),
		"the bond has MTU %d and its link from %s has %d (%s), which bond-cni refuses since July 2022, "+
			"so the pod would not start; give the bond an mtu of %[3]d, or raise the link's",
		mtu, smallest.network.ID(), smallest.mtu, smallest.pos)
}

// linkOf is the interface as the last plugin of n leaves it.
func (c *checker) linkOf(n *network) podLink {
	for i, p := range slices.Backward(n.plugins) {
		switch {
		case p.known == nil || p.has("args") || p.str("mtu") != "":
			return podLink{}
		// sriov-cni only reports the MTU that its device has.
		case p.is("sriov") && n.pool == nil:
		case p.integer("mtu") != 0 && p.known.keys.has("mtu"):
			return podLink{n, p.integer("mtu"), p.at("mtu")}
		case i > 0:
		case p.is("bridge", "ptp", "bond"):
			return podLink{n, ethernetMTU, p.at("type")}
		case c.spec != nil && p.is("macvlan", "vlan") && !p.isTrue("linkInContainer"):
			uplink := p.str("master")
			return podLink{n, int64(c.spec.Uplinks[uplink].MTU), c.spec.Tree.At("uplinks", uplink, "mtu")}
		}
	}
	return podLink{}
}

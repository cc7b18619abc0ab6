package diff

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// whereaboutsImpacts is about the networks that stay on whereabouts while the layer gains or loses its own.
func whereaboutsImpacts(before, after *Snapshot) []Impact {
	if before.runsWhereabouts == after.runsWhereabouts {
		return nil
	}
	users := after.written.whereaboutsUsers()
	text := "netlayer no longer runs whereabouts, so pods on " + listNames(users) + " need another install of it"
	if after.runsWhereabouts {
		users = before.written.whereaboutsUsers()
		text = "netlayer's whereabouts takes over the pools of " + listNames(users) +
			"; keep the earlier install's CRDs and namespace"
	}
	if users == nil {
		return nil
	}
	return []Impact{{Key: "plugins", Text: text}}
}

func (v view) whereaboutsUsers() (names []string) {
	for name, network := range v.networks {
		if network.ipam().Type == cniconf.Whereabouts {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (o object) ipam() cniconf.IPAM {
	config, err := cniconf.Parse(string(o.body.JSON()))
	if err != nil {
		return cniconf.IPAM{}
	}
	return config.Main().IPAM
}

// networkImpacts takes a network that both sides have. It says nothing of a config or an annotation with a ${name}.
func networkImpacts(was, is object) (texts []string) {
	route := func(o object) string { return o.metadata.Get("annotations", device.DefaultRouteAnnotation).Str() }
	switch had, has := route(was), route(is); {
	case had == "" && has == device.DefaultRouteNever:
		texts = append(texts, "pods get no default route from it, and one that asks for that does not start")
	case had == device.DefaultRouteNever && has == "":
		texts = append(texts, "it may take its pods' default route")
	}
	hasValues := func(o object) bool { return strings.Contains(string(o.body.JSON()), "${") }
	if equal(was.body, is.body) || hasValues(was) || hasValues(is) {
		return texts
	}
	return append(texts, rangeImpacts(was.ipam(), is.ipam())...)
}

// rangeImpacts is about whereabouts, whose networks change for the whole cluster while other nodes' pods run on.
func rangeImpacts(was, is cniconf.IPAM) (texts []string) {
	if was.Type != cniconf.Whereabouts && is.Type != cniconf.Whereabouts {
		return nil
	}
	const twice = ", so a new pod may get the address of one that still runs"
	overlaps, resized := compareSubnets(subnetsOf(was), subnetsOf(is))
	switch {
	case !overlaps:
	case was.Type != is.Type:
		texts = append(texts, is.Type+" does not know what "+was.Type+" gave out"+twice)
	case was.NetworkName != is.NetworkName:
		texts = append(texts, "another network_name starts an empty pool"+twice)
	case resized && (!was.Reserves() || !is.Reserves()):
		texts = append(texts, "another subnet starts an empty pool, and enable_overlapping_ranges is off"+twice)
	case resized:
		texts = append(texts, "running pods keep the old prefix length until they are made again")
	}
	if was.Type != is.Type {
		return texts
	}
	var lost []string
	for _, span := range usable(was) {
		for _, rest := range span.Without(usable(is)) {
			lost = append(lost, rest.String())
		}
	}
	if lost != nil {
		texts = append(texts, "it no longer gives out "+listNames(lost)+", though running pods keep what they have")
	}
	return texts
}

// compareSubnets reports whether a subnet overlaps one of the other side, and whether one does so with another size.
func compareSubnets(had, has []netip.Prefix) (overlaps, resized bool) {
	for _, old := range had {
		for _, subnet := range has {
			if old.Overlaps(subnet) {
				overlaps, resized = true, resized || old.Bits() != subnet.Bits()
			}
		}
	}
	return overlaps, resized
}

func subnetsOf(ipam cniconf.IPAM) (subnets []netip.Prefix) {
	if ipam.Type != cniconf.Whereabouts {
		return ipam.BridgeAddresses()
	}
	for _, r := range ipam.WhereaboutsRanges() {
		subnets = append(subnets, r.Subnet())
	}
	return subnets
}

func usable(ipam cniconf.IPAM) (spans []cniconf.Span) {
	for _, r := range ipam.WhereaboutsRanges() {
		spans = append(spans, r.Usable()...)
	}
	return spans
}

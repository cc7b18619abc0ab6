package check

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

func checkWhereaboutsRangeText(c *checker, s setting) {
	start, rest, hasStart := strings.Cut(s.Text, "-")
	switch {
	case s.Text == "":
	case !hasStart:
		checkCIDR(c, s)
	case !parseIP(start).IsValid() || !parseCIDR(rest).IsValid():
		c.reportBadAddress(s, "a subnet, or FIRST-LAST/LENGTH such as 192.0.2.10-192.0.2.50/24")
	}
}

func (c *checker) checkWhereabouts(a addressing) {
	ipam := a.ipam
	if !ipam.has("range") {
		if ipam.has("ipRanges") {
			c.reportStrayKeys(ipam, "range", "ipRanges", "range_start", "range_end", "exclude")
		} else if !ipam.has("addresses") && !ipam.has("configuration_path") {
			c.errorf(ruleIPAMMissing, ipam.placeOfMissing("range"),
				"whereabouts has no addresses to hand out, so pods would not start; give it range or ipRanges")
		}
	}
	c.requireInEach(ipam.list("ipRanges"), "range", "whereabouts")
	pools := map[netip.Prefix]source.Position{}
	for _, s := range a.subnets {
		if s.isStatic() || !c.checkSubnetSize(s) {
			continue
		}
		if other, taken := pools[s.prefix.Masked()]; taken {
			c.errorf(ruleRangeConflict, s.pos(),
				"%s is also the range at %s, and whereabouts gives a pod the same address for both, "+
					"so it would not start; keep one, and leave addresses out with exclude", s.prefix.Masked(), other)
		}
		pools[s.prefix.Masked()] = s.pos()
		if strings.Contains(s.str("range"), "-") {
			c.checkRange(s, "range", "range", "whereabouts does not keep to the range")
		} else {
			c.checkRange(s, "range_start", "range_end",
				"whereabouts ignores it and hands out addresses meant to stay free")
		}
		for _, item := range s.list("exclude") {
			if hole := parseIPOrCIDR(item.Str()); hole.IsValid() && !hole.Overlaps(s.prefix) {
				c.warnf(ruleExcludeOutside, item.Pos,
					"%s is outside %s, so it keeps no address free; correct or remove it", item.Text, s.prefix.Masked())
			}
		}
		c.checkGatewayIsKeptFree(a, s)
		c.checkNodeSlices(ipam, s)
	}
}

func (c *checker) checkGatewayIsKeptFree(a addressing, s subnet) {
	gateway, pos := s.gateway, a.ipam.at("gateway")
	if !a.ipam.has("gateway") && a.owner.isGateway() {
		gateway, pos = s.bridgeAddress().Addr(), s.pos()
	}
	if slices.ContainsFunc(s.free(), func(free span) bool { return free.holds(gateway) }) {
		c.warnf(ruleReserved, pos,
			"whereabouts can give the gateway's address to a pod, which cuts off the others; add %q to exclude",
			netip.PrefixFrom(gateway, gateway.BitLen()).String())
	}
}

func (c *checker) checkNodeSlices(ipam config, s subnet) {
	size := ipam.str("node_slice_size")
	if size == "" {
		return
	}
	if bits, err := strconv.Atoi(strings.TrimPrefix(size, "/")); err != nil || bits < s.prefix.Bits() ||
		bits > s.prefix.Addr().BitLen() {
		c.errorf(ruleValueRange, ipam.at("node_slice_size"),
			"%s cannot be cut into slices of %q, so pods would not start; give a prefix length of /%d or longer",
			s.prefix.Masked(), size, s.prefix.Bits())
	}
	for _, key := range []string{"range_start", "range_end", "exclude"} {
		if s.str(key) != "" || len(s.list(key)) > 0 {
			c.warnf(ruleKeyIgnored, s.keyAt(key),
				"with node_slice_size, whereabouts hands out whole slices and ignores %s; "+
					"narrow the range, or do without slices", key)
		}
	}
}

package check

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

func checkWhereaboutsRangeText(c *checker, s setting) {
	start, rest, hasStart := strings.Cut(s.Text, "-")
	switch {
	case s.Text == "":
	case !hasStart:
		checkCIDR(c, s)
	case !parseIP(start).IsValid() || !parseCIDR(rest).IsValid():
		c.reportBadAddress(s, site.RangeForm)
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
	if c.runsWhereabouts() {
		c.checkBakedWhereabouts(ipam)
	}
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
		c.checkOffsets(s)
		if !c.runsWhereabouts() {
			c.checkNodeSlices(ipam, s)
		}
	}
}

// checkBakedWhereabouts is about the keys that the device's wrapper refuses or replaces, or that nothing there reads.
func (c *checker) checkBakedWhereabouts(ipam config) {
	if ipam.str("node_slice_size") != "" {
		c.errorf(ruleUnsupported, ipam.keyAt("node_slice_size"),
			"node_slice_size needs a controller that netlayer does not run, so pods would not start; "+
				"remove it, or bring your own whereabouts under [assets]")
	}
	usesEtcd := ipam.str("etcd_host") != "" && ipam.str("datastore") != "kubernetes"
	if usesEtcd {
		// An earlier install's flat file may still name the datastore.
		c.reportf(ipam.str("datastore") != "", ruleUnsupported, ipam.keyAt("etcd_host"),
			"this whereabouts cannot see the addresses that were given out through etcd, so pods would not start; "+
				"end the network's pods, and remove etcd_host")
	}
	// datastore and configuration_path are common in NADs of an earlier install, and do no harm.
	for _, field := range ipam.Fields {
		why := ""
		switch key := field.Key; {
		case key == "kubernetes":
			why = "netlayer gives whereabouts the node's credentials"
		case key == "reconciler_cron_expression":
			why = "netlayer's own sweep frees leaked addresses"
		case strings.HasPrefix(key, "etcd_") && !usesEtcd:
			why = "whereabouts keeps its pools in the Kubernetes API"
		default:
			continue
		}
		c.warnf(ruleKeyIgnored, ipam.keyAt(field.Key),
			"%s, so %s has no effect; remove it once no node runs another whereabouts", why, field.Key)
	}
}

// checkOffsets knows that a pool stores each address as a signed 64-bit distance from its subnet's.
func (c *checker) checkOffsets(s subnet) {
	const offsetBits = 63
	free := s.free()
	if len(free) == 0 || s.prefix.Addr().BitLen()-s.prefix.Bits() <= offsetBits {
		return
	}
	if near := spanOf(netip.PrefixFrom(s.prefix.Masked().Addr(), 128-offsetBits)); !near.Holds(free[0].First) {
		c.warnf(ruleRangeOutside, s.pos(),
			"whereabouts loses track of addresses beyond %s, and this range starts at %s, so DEL frees none and "+
				"pods may share one; start lower, or use a longer prefix", near.Last, free[0].First)
	}
}

func (c *checker) checkGatewayIsKeptFree(a addressing, s subnet) {
	gateway, pos := s.gateway, a.ipam.at("gateway")
	if !a.ipam.has("gateway") && a.owner.isGateway() {
		gateway, pos = s.bridgeAddress().Addr(), s.pos()
	}
	if slices.ContainsFunc(s.free(), func(free span) bool { return free.Holds(gateway) }) {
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

package check

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

func (c *checker) readOVNSubnets(o *ovnNetwork) {
	subnets, ok := c.ovnPrefixes(o.conf, "subnets", o.topology == ovnLayer3)
	if !ok {
		return
	}
	if o.topology == ovnLayer3 && !o.conf.has("subnets") {
		c.warnf(ruleOVNSubnet, o.conf.at("topology"),
			`a layer3 network with no "subnets" has no addresses to give its nodes; `+
				`add one, such as "10.128.0.0/16/24"`)
	}
	var excluded []netip.Prefix
	if o.topology != ovnLayer3 {
		if excluded, ok = c.ovnPrefixesInside(o.conf, "excludeSubnets", subnets); !ok {
			return
		}
	}
	if o.topology == ovnLayer2 {
		for _, key := range []string{"reservedSubnets", "infrastructureSubnets"} {
			reserved, _ := c.ovnPrefixesInside(o.conf, key, subnets)
			o.reserved = append(o.reserved, reserved...)
		}
	}
	o.subnets, o.excluded = subnets, excluded
	if o.topology != ovnLocalnet {
		c.checkOVNOwnOverlap(o)
	}
}

// checkOVNOwnOverlap compares an overlay's subnets with each other and with its join subnets.
func (c *checker) checkOVNOwnOverlap(o *ovnNetwork) {
	join := map[bool]netip.Prefix{
		true: netip.MustParsePrefix("100.65.0.0/16"), false: netip.MustParsePrefix("fd99::/64"),
	}
	written, _ := c.ovnPrefixes(o.conf, "joinSubnet", false)
	for _, prefix := range written {
		join[prefix.Addr().Is4()] = prefix
	}
	all := slices.DeleteFunc(append(slices.Clone(o.subnets), join[true], join[false]), func(p netip.Prefix) bool {
		return insideAny(p, o.excluded)
	})
	slices.SortFunc(all, netip.Prefix.Compare)
	for i := 1; i < len(all); i++ {
		if all[i-1].Overlaps(all[i]) {
			c.errorf(ruleOVNSubnet, o.conf.at("subnets"),
				"OVN-Kubernetes refuses %s beside %s; keep the subnets apart from each other and from the join "+
					"subnets, %s and %s", all[i], all[i-1], join[true], join[false])
			return
		}
	}
}

func (c *checker) ovnPrefixesInside(conf config, key string, subnets []netip.Prefix) ([]netip.Prefix, bool) {
	prefixes, ok := c.ovnPrefixes(conf, key, false)
	for _, prefix := range prefixes {
		if !insideAny(prefix, subnets) {
			c.errorf(ruleOVNSubnet, conf.at(key),
				`OVN-Kubernetes refuses %s in %q, as it is not inside any of "subnets"; correct or remove it`,
				prefix, key)
			return nil, false
		}
	}
	return prefixes, ok
}

func insideAny(prefix netip.Prefix, subnets []netip.Prefix) bool {
	return slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool {
		return subnet.Bits() <= prefix.Bits() && subnet.Contains(prefix.Addr())
	})
}

// ovnPrefixes reads a comma-separated list of CIDRs. With perNode, each may end in the size of a node's share.
func (c *checker) ovnPrefixes(conf config, key string, perNode bool) (prefixes []netip.Prefix, ok bool) {
	if strings.TrimSpace(conf.str(key)) == "" {
		return nil, !conf.has(key) || conf.value(key).Kind == source.String
	}
	ipv4Share := 0
	for entry := range strings.SplitSeq(conf.str(key), ",") {
		entry = strings.TrimSpace(entry)
		prefix, share, err := parseOVNSubnet(entry, perNode)
		if err == nil && prefix.Addr().Is4() {
			if ipv4Share = cmp.Or(ipv4Share, share); share != ipv4Share {
				err = fmt.Errorf("give nodes a /%d of it, as of the IPv4 subnet before it", ipv4Share)
			}
		}
		if err != nil {
			c.errorf(ruleOVNSubnet, conf.at(key), "OVN-Kubernetes refuses %q in %q; %v", entry, key, err)
			return nil, false
		}
		if prefix != prefix.Masked() {
			c.warnf(ruleOVNSubnet, conf.at(key), "OVN-Kubernetes reads %s as all of %s; write that, or a longer prefix",
				prefix, prefix.Masked())
		}
		prefixes = append(prefixes, prefix.Masked())
	}
	return prefixes, true
}

// parseOVNSubnet's error is the cure.
func parseOVNSubnet(entry string, perNode bool) (prefix netip.Prefix, share int, err error) {
	if address, err := netip.ParseAddr(entry); err == nil {
		return prefix, 0, fmt.Errorf("write a single address as %s/%d", address, address.BitLen())
	}
	parts := strings.Split(entry, "/")
	_, block, err := net.ParseCIDR(strings.Join(parts[:min(len(parts), 2)], "/"))
	if err != nil || len(parts) > 3 {
		return prefix, 0, errors.New("write CIDRs with commas between them, such as 10.1.0.0/24,10.2.0.0/24")
	}
	bits, _ := block.Mask.Size()
	prefix = netip.PrefixFrom(netip.MustParseAddr(parts[0]), bits)
	if !perNode {
		if len(parts) == 3 {
			return prefix, 0, fmt.Errorf("only the subnets of layer3 take a second prefix length, so write %s", prefix)
		}
		return prefix, 0, nil
	}
	share = 24
	if prefix.Addr().Is6() {
		share = 64
	}
	if len(parts) == 3 {
		share, _ = strconv.Atoi(parts[2]) // 0 is refused below
	}
	if share <= bits || prefix.Addr().Is4() && share > 32 || prefix.Addr().Is6() && share != 64 {
		return prefix, 0, errors.New(
			"each node's share must be smaller than the subnet, as in 10.128.0.0/16/24, and a /64 for IPv6")
	}
	return prefix, share, nil
}

package check

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleInterfaceName = source.Rule{
		Name: "interface-name-invalid",
		Doc:  "Linux refuses an interface name, or a `bridge` is named like a NIC.",
	}
	ruleAddress = source.Rule{
		Name: "address-invalid",
		Doc:  "An address or subnet does not parse, or wrongly has or lacks a prefix length.",
	}
	ruleMAC = source.Rule{Name: "mac-invalid", Doc: "A MAC address is malformed, multicast or all zeros."}

	valueRules = []source.Rule{ruleInterfaceName, ruleAddress, ruleMAC}
)

const (
	maxLinkNameLength = site.MaxLinkNameLength
	minLinkMTU        = site.MinMTU
	minIPv6MTU        = 1280
	ethernetMTU       = site.EthernetMTU
	maxLinkMTU        = site.MaxMTU
	maxVLANID         = site.MaxVLAN
)

var (
	aNewLink      = stringThat(checkLinkName).withForm(site.Form{Type: site.LinkName})
	anOldLink     = stringThat(checkExistingLinkName).withForm(site.Form{Type: site.LinkName})
	anIP          = stringThat(checkIP).withForm(site.Form{Type: site.Address})
	aCIDR         = stringThat(checkCIDR).withForm(site.Form{Type: site.Prefix})
	anIPOrCIDR    = stringThat(checkIPOrCIDR).withForm(site.Form{Type: site.AddressOrPrefix})
	aMAC          = stringThat(checkUnicastMAC).withForm(site.Form{Type: site.MAC})
	aHardwareAddr = stringThat(checkHardwareAddr)
	anMTU         = &shape{kind: source.Number, check: checkMTU, form: site.Form{Type: site.MTU}}

	udevName    = lazy.Regexp(`^(en|ib|wl|ww)[a-zP][0-9][0-9a-z]*$`)
	leadingZero = lazy.Regexp(`(^|[.-])0+([0-9])`)
)

func checkMTU(c *checker, s setting) {
	if mtu, _ := wholeNumber(s.Node); mtu != 0 && (mtu < minLinkMTU || mtu > maxLinkMTU) {
		c.errorf(ruleValueRange, s.Pos, "no interface can have the MTU %s; use %d to %d, or leave it out",
			s.Text, minLinkMTU, maxLinkMTU)
	}
}

func checkLinkName(c *checker, s setting) {
	switch mark, _ := parse.Placeholder(s.Text); {
	case strings.HasPrefix(mark, "${") && c.spec != nil && c.spec.HasValues():
		c.errorf(ruleInterfaceName, s.Pos, "%s would reach the device as it stands, as neither the table nor "+
			"[values] has that value; correct the name, or add the value", mark)
	case mark != "" && c.spec != nil:
		c.errorf(ruleInterfaceName, s.Pos,
			"%s would reach the device as it stands, where no interface has that name; render the template first", mark)
	case mark != "":
		// The reader has named the template.
	case len(s.Text) > maxLinkNameLength:
		c.errorf(ruleInterfaceName, s.Pos,
			"the interface name %q has %d bytes and Linux allows %d, so pods would not start; shorten it",
			s.Text, len(s.Text), maxLinkNameLength)
	case slices.Contains([]string{".", "..", "all", "default"}, s.Text):
		c.errorf(ruleInterfaceName, s.Pos,
			"Linux keeps the name %q from interfaces, so pods would not start; choose another", s.Text)
	case strings.ContainsAny(s.Text, "/:") || strings.ContainsFunc(s.Text, unicode.IsSpace):
		c.errorf(ruleInterfaceName, s.Pos,
			"Linux refuses the interface name %q, so pods would not start; use a name with no slash, colon or space",
			s.Text)
	}
}

func checkExistingLinkName(c *checker, s setting) {
	if len(s.Text) > maxLinkNameLength && udevName().MatchString(s.Text) {
		c.warnf(ruleInterfaceName, s.Pos,
			"%q is too long for an interface's name, so pods start only where it is an alternative name; "+
				"use the name that ip link shows first", s.Text)
		return
	}
	checkLinkName(c, s)
	parent, suffix, _ := strings.Cut(s.Text, ".")
	if id, err := strconv.Atoi(suffix); err == nil && id > maxVLANID && !c.isUplink(parent) {
		c.warnf(ruleValueRange, s.Pos, "%s is named like VLAN %d, which cannot exist; use 1 to %d",
			s.Text, id, maxVLANID)
	}
}

func checkIP(c *checker, s setting) {
	if s.Text == "" || parseIP(s.Text).IsValid() {
		return
	}
	if prefix := parseCIDR(s.Text); prefix.IsValid() {
		c.errorf(ruleAddress, s.Pos, "%s wants %s without a prefix length, so %s; %s",
			s.reader, s.key, s.outcomeIfUnread(), suggest.DidYouMean(prefix.Addr().String()))
		return
	}
	c.reportBadAddress(s, "an IP address, such as 192.0.2.1")
}

func checkCIDR(c *checker, s setting) {
	if parseCIDR(s.Text).IsValid() {
		return
	}
	if addr := parseIP(s.Text); addr.IsValid() {
		c.errorf(ruleAddress, s.Pos, "%s wants %s with a prefix length, so pods would not start; add it, as in %q",
			s.reader, s.key, withUsualLength(addr))
		return
	}
	c.reportBadAddress(s, "an address with a prefix length, such as 192.0.2.0/24")
}

func checkIPOrCIDR(c *checker, s setting) {
	if !parseIPOrCIDR(s.Text).IsValid() {
		c.reportBadAddress(s, "one address, with or without a prefix length")
	}
}

func (s setting) outcomeIfUnread() string {
	if s.reader == cniconf.Whereabouts && strings.HasPrefix(s.key, "range_") {
		return "pods do not start, or get addresses meant to stay free"
	}
	return "pods would not start"
}

func withUsualLength(addr netip.Addr) string {
	switch {
	case addr.IsUnspecified():
		return addr.String() + "/0"
	case addr.Is4():
		return addr.String() + "/24"
	}
	return addr.String() + "/64"
}

func (c *checker) reportBadAddress(s setting, form string) {
	cure := "write " + form
	if s.Text == "default" && s.key == "dst" {
		cure = `write "0.0.0.0/0" or "::/0"`
	}
	tidy := leadingZero().ReplaceAllString(strings.TrimSpace(s.Text), "$1$2")
	if parseIPOrCIDR(tidy).IsValid() {
		cure = suggest.DidYouMean(tidy)
		if s.reader == cniconf.Whereabouts && s.Text == strings.TrimSpace(s.Text) {
			c.warnf(ruleAddress, s.Pos, "whereabouts takes the leading zeros of %q in some keys only; %s", s.Text, cure)
			return
		}
	}
	c.errorf(ruleAddress, s.Pos, "%s cannot read %q as %s, so %s; %s",
		s.reader, s.Text, s.key, s.outcomeIfUnread(), cure)
}

// checkHardwareAddr only warns for tap, which may pass the address to ip link or drop it.
func checkHardwareAddr(c *checker, s setting) {
	if _, err := net.ParseMAC(s.Text); err != nil && s.Text != "" {
		c.reportf(s.reader != "tap", ruleMAC, s.Pos,
			"%s cannot read %q as %s, so pods would not start; write pairs of hex digits, such as 02:00:00:00:00:01",
			s.reader, s.Text, s.key)
	}
}

func checkUnicastMAC(c *checker, s setting) {
	mac, err := net.ParseMAC(s.Text)
	switch {
	case err != nil:
		checkHardwareAddr(c, s)
	case len(mac) != 6:
		// InfiniBand's addresses are longer, and have no multicast bit.
	case mac[0]&1 != 0:
		mac[0] = mac[0]&^1 | 2
		c.reportf(s.reader != "tap", ruleMAC, s.Pos,
			"%s is a multicast address, which no interface can have, so pods would not start; "+
				"make the first byte even, as in %q", s.Text, mac.String())
	case bytes.Equal(mac, make([]byte, 6)):
		c.reportf(s.reader != "tap", ruleMAC, s.Pos,
			"no interface can have the address %s, so pods would not start; leave it out to get a random one", s.Text)
	}
}

package check

import (
	"math"
	"net"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

const maxPort = math.MaxUint16

var (
	portProtocols = []string{"TCP", "UDP"}

	machineNetworks = listOf(objectOf(keys{
		"name":          aString,
		"pod":           objectOf(keys{"vmNetworkCIDR": aString, "vmIPv6NetworkCIDR": aString}),
		"multus":        objectOf(keys{"networkName": aString, "default": aBool}),
		"resourceClaim": objectOf(keys{"claimName": aString, "requestName": aString}),
	}))

	noKeys            = objectOf(keys{})
	machineInterfaces = listOf(objectOf(keys{
		"name": machineText(`^[\w-]+$`, "use only letters, digits, '-' and '_'"),

		"bridge": noKeys, "masquerade": noKeys, "sriov": noKeys, "passtBinding": noKeys,
		"slirp": noKeys, "passt": noKeys, "macvtap": noKeys,
		"binding": objectOf(keys{"name": aString}),

		"model":      machineChoice("e1000", "e1000e", "igb", "ne2k_pci", "pcnet", "rtl8139", "virtio"),
		"state":      machineChoice("absent", "down", "up"),
		"macAddress": stringThat(checkMachineMAC),
		"pciAddress": machineText(`^(?i)[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`,
			"write it in full, such as 0000:02:00.0"),
		"bootOrder": machineNumber(1, math.MaxInt64, "count from 1"),
		"dhcpOptions": objectOf(keys{
			"bootFileName": aString, "tftpServerName": aString,
			"ntpServers": listOf(stringThat(checkNTPServer)),
			"privateOptions": {
				kind: source.List, check: checkPrivateOptions,
				item: objectOf(keys{"option": machineNumber(224, 254, "use 224 to 254"), "value": aString}),
			},
		}),
		"tag": aString, "acpiIndex": anInteger, "ports": nil, "portRanges": nil,
	}))

	machinePorts = listOf(objectOf(keys{
		"name":     stringThat(checkPortName),
		"port":     machineNumber(1, maxPort, "use 1 to 65535"),
		"protocol": machineChoice(portProtocols...),
	}))

	// machineRequired has the keys that are needed under a key, or in each item of its list.
	machineRequired = map[string][]string{
		"networks": {"name"}, "interfaces": {"name"}, "multus": {"networkName"}, "binding": {"name"},
		"resourceClaim": {"claimName", "requestName"}, "ports": {"port"}, "privateOptions": {"option"},
	}
)

func machineText(pattern, cure string) *shape {
	form := lazy.Regexp(pattern)
	return stringThat(func(c *checker, s setting) {
		if s.Text != "" && !form().MatchString(s.Text) {
			c.refusef(s.Pos, "the %s %q; %s", s.key, s.Text, cure)
		}
	})
}

func machineChoice(choices ...string) *shape {
	return stringThat(func(c *checker, s setting) {
		if s.Text != "" && !slices.Contains(choices, s.Text) {
			c.refusef(s.Pos, "the %s %q; %s", s.key, s.Text, choiceCure(s.Text, choices))
		}
	})
}

func machineNumber(low, high int64, cure string) *shape {
	return &shape{kind: source.Number, check: func(c *checker, s setting) {
		if number, whole := wholeNumber(s.Node); whole && (number < low || number > high) {
			c.refusef(s.Pos, "the %s %s; %s", s.key, s.Text, cure)
		}
	}}
}

func checkMachineMAC(c *checker, s setting) {
	switch mac, err := net.ParseMAC(s.Text); {
	case s.Text == "":
	case err != nil || len(mac) != 6:
		c.refusef(s.Pos, "the macAddress %q; write six pairs of hex digits, such as 02:00:00:00:00:01", s.Text)
	case mac[0]&1 != 0:
		// The webhook lets this pass, but neither libvirt nor the kernel does.
		checkUnicastMAC(c, s)
	}
}

// withoutLeadingZeros tidies an address as KubeVirt does before it reads one.
func withoutLeadingZeros(text string) string { return leadingZero().ReplaceAllString(text, "$1$2") }

func checkNTPServer(c *checker, s setting) {
	if !parseIP(withoutLeadingZeros(s.Text)).Unmap().Is4() {
		c.refusef(s.Pos, "the NTP server %q; give its IPv4 address", s.Text)
	}
}

func checkPrivateOptions(c *checker, s setting) {
	c.checkUnique(entry{s.Node}.list(), "option", "privateOptions")
}

func checkPortName(c *checker, s setting) {
	const maxLength = 15
	if s.Text != "" && (len(s.Text) > maxLength || !isDNSLabel(s.Text) || strings.Contains(s.Text, "--") ||
		strings.Trim(s.Text, "0123456789-") == "") {
		c.refusef(s.Pos, "the port name %q; use up to %d lower-case letters, digits and single hyphens, with a letter",
			s.Text, maxLength)
	}
}

// checkMachineValue is checkShape for a value that the API server reads, and that may be partly written.
func (c *checker) checkMachineValue(m machine, s setting, want *shape) {
	if want == nil || s.Node == nil || s.Kind == source.Null || isUnfilled(s.Node) {
		return
	}
	if s.Kind != want.kind {
		c.reportMachineType(s, want)
		return
	}
	for _, item := range s.Items {
		c.checkMachineValue(m, setting{Node: item, key: s.key}, want.item)
	}
	for _, field := range s.Fields {
		if inner, isKnown := want.keys[field.Key]; isKnown {
			c.checkMachineValue(m, setting{Node: field.Value, key: field.Key}, inner)
		} else if field.Key != ignoreMark {
			// A later release may have the key.
			c.warnf(ruleKeyUnknown, field.Pos,
				"KubeVirt up to 1.9 has no key %q under %s, so it is dropped, or refused under strict validation; %s",
				field.Key, s.key, machineKeyCure(field.Key, want.keys))
		}
	}
	for _, key := range machineRequired[s.key] {
		if e := (entry{s.Node}); m.whole && s.Kind == source.Map && e.lacks(key) {
			c.refusef(e.At(key), "%s with no %s; add one", s.key, key)
		}
	}
	if want.check != nil {
		want.check(c, s)
	}
}

func (c *checker) reportMachineType(s setting, want *shape) {
	if want.kind == source.Bool && (slices.Contains(oldTrue, s.Str()) || slices.Contains(oldFalse, s.Str())) {
		return
	}
	cure := kindCure(s.Node, want)
	if want == noKeys {
		cure = "write " + s.key + ": {}"
	} else if want.kind == source.List {
		cure = "write a list, with a dash before each item"
	}
	c.refusef(s.Pos, "%s in %s; %s", s.Kind, s.key, cure)
}

func machineKeyCure(key string, known keys) string {
	if cure := nearKeyCure(key, known); cure != "" {
		return cure
	}
	switch strings.ToLower(key) {
	case "ip", "ips", "ipaddress", "address", "addresses", "gateway":
		return "set the address in the guest, or in the network's IPAM"
	case "mac", "macaddress":
		return "set macAddress on the interface"
	case "namespace":
		return "write networkName as NAMESPACE/NAME"
	case "networkname", "default":
		return "indent it under multus"
	case "name":
		if known.has("networkName") {
			return suggest.DidYouMean("networkName")
		}
	}
	return "remove it"
}

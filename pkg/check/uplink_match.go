package check

import (
	"fmt"
	"net"
	"path"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/source"
)

func (c *checker) checkUplinkMatch(name string, matchedBy map[[2]string]string) {
	selectors := c.checkSelectors(c.spec.Tree.Get("uplinks", name, "match"))
	if match := c.spec.Uplinks[name].Match; len(match.Names)+len(match.MACs)+len(match.Paths)+len(match.Drivers) == 0 {
		c.errorf(ruleUplinkMatch, c.tableAt("uplinks", name),
			`the uplink %q matches no interface on any device; add match = { names = ["…"] }, or macs, `+
				`paths or drivers`, name)
	}
	for _, s := range selectors {
		key := [2]string{s.list, strings.ToLower(s.Text)}
		if other := matchedBy[key]; other != "" && other != name {
			c.errorf(ruleUplinkMatch, s.Pos,
				"the uplink %q matches %q too, so neither gets that interface; tell them apart by path or MAC",
				other, s.Text)
		}
		matchedBy[key] = name
		if device.Interfaces(c.spec.Protected).Selects(s.identities()) {
			c.warnf(ruleUplinkMatch, s.Pos,
				"%q is protected, so it never becomes this uplink; remove it here or under [protected]", s.Text)
		}
	}
}

// selector is an entry of names, macs, paths or drivers.
type selector struct {
	list string
	*source.Node
}

func (s selector) identities() device.Interfaces {
	lists := map[string][]string{s.list: {s.Text}}
	return device.Interfaces{
		Names: lists["names"], MACs: lists["macs"], Paths: lists["paths"], Drivers: lists["drivers"],
	}
}

// checkSelectors returns the valid entries of a table.
func (c *checker) checkSelectors(table *source.Node) []selector {
	var valid []selector
	for _, list := range []string{"names", "macs", "paths", "drivers"} {
		for _, item := range table.Get(list).Elements() {
			if item.Kind != source.String {
				continue
			}
			if cure := selectorCure(list, item.Text); cure != "" {
				c.errorf(ruleUplinkMatch, item.Pos, "%q in %s matches no interface on any device; %s",
					item.Text, list, cure)
			} else {
				valid = append(valid, selector{list, item})
			}
		}
	}
	return valid
}

// selectorCure is empty for a pattern that can match.
func selectorCure(list, pattern string) string {
	if _, err := path.Match(pattern, ""); err != nil {
		return "close the [ or remove the backslash"
	}
	if pattern == "" || strings.ContainsAny(pattern, ", \t\n/") || pattern[0] == '!' {
		return "write one value in each string, with no space or slash, and leave an interface out with [protected]"
	}
	wild := strings.ContainsAny(pattern, "*?[")
	switch list {
	case "names":
		if strings.Contains(pattern, ":") {
			return "a name has no colon, so put it in macs or paths"
		}
	case "macs":
		mac, err := net.ParseMAC(pattern)
		if err == nil && !strings.EqualFold(mac.String(), pattern) {
			return fmt.Sprintf("write %q", mac)
		}
		if err != nil && (!wild || strings.Trim(strings.ToLower(pattern), "0123456789abcdef:*?[]-") != "") {
			return "write six pairs of hex digits with colons, or a prefix such as 00:1b:21:*"
		}
	case "paths":
		return pathCure(pattern, wild)
	}
	return ""
}

func pathCure(pattern string, wild bool) string {
	address, isPCI := strings.CutPrefix(pattern, "pci-")
	address, _, _ = strings.Cut(address, "-")
	switch colons := strings.Count(address, ":"); {
	case colons == 1 && !wild:
		return fmt.Sprintf("write %q", "pci-0000:"+strings.TrimPrefix(pattern, "pci-"))
	case colons == 2 && !isPCI && isLetterOrDigit(rune(pattern[0])):
		return fmt.Sprintf("write %q", "pci-"+pattern)
	case !wild && !strings.Contains(pattern, "-"):
		return "write the ID_PATH that udevadm info shows, such as pci-0000:02:00.0"
	}
	return ""
}

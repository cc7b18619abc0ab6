//go:build linux

package differential

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/vishvananda/netlink"
)

// podLink is an interface of the pod beyond the primary.
type podLink struct {
	mtu       int
	addresses []string
}

// podLinks lists them in the current network namespace.
func podLinks() ([]podLink, error) {
	links, err := netlinksafe.LinkList()
	if err != nil {
		return nil, err
	}
	var found []podLink
	for _, link := range links {
		if link.Attrs().Name == "eth0" || link.Attrs().EncapType != "ether" || link.Type() == "vrf" {
			continue
		}
		addresses, err := netlinksafe.AddrList(link, netlink.FAMILY_ALL)
		if err != nil {
			return nil, err
		}
		l := podLink{mtu: link.Attrs().MTU}
		for _, address := range addresses {
			if !address.IP.IsLinkLocalUnicast() {
				l.addresses = append(l.addresses, address.IP.String())
			}
		}
		found = append(found, l)
	}
	return found, nil
}

// inspect compares a pod that started with what any reader would expect of the scenario.
func inspect(s scenario) (string, error) {
	var links []podLink
	err := ns.WithNetNSPath(podNetNS, func(ns.NetNS) (err error) {
		links, err = podLinks()
		return err
	})
	if err != nil {
		return "", err
	}
	if len(links) != len(s.annotation) {
		return fmt.Sprintf("the pod has %d more interfaces", len(links)), nil
	}
	var addresses []string
	for _, link := range links {
		addresses = append(addresses, link.addresses...)
	}
	slices.Sort(addresses)
	if len(slices.Compact(slices.Clone(addresses))) < len(addresses) {
		return fmt.Sprintf("two interfaces have one address: %v", addresses), nil
	}
	for _, written := range s.values("subnet", "address") {
		text, _ := written.(string)
		isSameFamily := func(address string) bool {
			return strings.Contains(address, ":") == strings.Contains(text, ":")
		}
		if _, _, err := net.ParseCIDR(text); err == nil && !slices.ContainsFunc(addresses, isSameFamily) {
			return "the pod has no address for " + text, nil
		}
	}
	for _, ipam := range s.values("ipam") {
		if settings, _ := ipam.(object); len(addresses) == 0 &&
			slices.ContainsFunc(slots(settings), func(at slot) bool { return at.key != "type" }) {
			return "ipam has settings and the pod has no address", nil
		}
	}
	mtus := slices.DeleteFunc(s.values("mtu"), func(mtu any) bool {
		_, isNumber := mtu.(float64)
		return !isNumber || mtu == 0.0
	})
	if len(mtus) > 0 && !slices.Contains(mtus, any(float64(links[0].mtu))) {
		return fmt.Sprintf("the pod's MTU is %d", links[0].mtu), nil
	}
	if skipped, err := inspectCache(s); skipped != "" || err != nil {
		return skipped, err
	}
	return inspectBridges(s)
}

// inspectCache asks Multus's record of the pod whether it ran each list of plugins.
func inspectCache(s scenario) (string, error) {
	record, err := os.ReadFile("/var/lib/cni/multus/pod")
	if err != nil {
		return "", err
	}
	var delegates []struct{ ConfList struct{ Plugins list } }
	if err := json.Unmarshal(record, &delegates); err != nil {
		return "", err
	}
	for i, config := range s.configs {
		if written, _ := config["plugins"].(list); len(written) > len(delegates[i+1].ConfList.Plugins) {
			return "Multus did not run the list of plugins", nil
		}
	}
	return "", nil
}

func inspectBridges(s scenario) (string, error) {
	links, err := netlinksafe.LinkList()
	if err != nil {
		return "", err
	}
	portMTUs := map[int]int{}
	for _, link := range links {
		attrs := link.Attrs()
		if named := s.values("bridge"); link.Type() == "bridge" && len(named) > 0 &&
			!slices.Contains(named, any(attrs.Name)) {
			return "the pod is on the bridge " + attrs.Name, nil
		}
		if other, seen := portMTUs[attrs.MasterIndex]; attrs.MasterIndex != 0 && seen && other != attrs.MTU {
			return fmt.Sprintf("one bridge has ports with the MTUs %d and %d", other, attrs.MTU), nil
		}
		portMTUs[attrs.MasterIndex] = attrs.MTU
	}
	return "", nil
}

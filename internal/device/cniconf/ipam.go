package cniconf

import (
	"net/netip"
	"slices"
)

// IPAM has the keys in which the IPAM plugins name routers and directories.
type IPAM struct {
	Type      string
	DataDir   string
	Gateway   string
	Addresses []struct{ Gateway string }
	Ranges    [][]struct{ Gateway string }
	Routes    []struct{ GW string }
}

// Gateways are those that the config spells out, or else its routes' next hops.
// host-local makes one up where there is none, and that one need not exist.
func (i IPAM) Gateways() []netip.Addr {
	named := []string{i.Gateway}
	for _, entry := range slices.Concat(slices.Concat(i.Ranges...), i.Addresses) {
		named = append(named, entry.Gateway)
	}
	if gateways := addresses(named); len(gateways) > 0 {
		return gateways
	}
	for _, route := range i.Routes {
		named = append(named, route.GW)
	}
	return addresses(named)
}

func addresses(texts []string) []netip.Addr {
	var found []netip.Addr
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil && !address.IsUnspecified() &&
			!slices.Contains(found, address) {
			found = append(found, address)
		}
	}
	return found
}

package cniconf

import (
	"net/netip"
	"slices"
)

// IPAM has the keys in which the IPAM plugins name subnets, routers and directories.
type IPAM struct {
	Type      string
	DataDir   string
	Subnet    string
	Gateway   string
	Addresses []struct{ Address, Gateway string }
	Ranges    [][]struct{ Subnet, Gateway string }
	Routes    []struct{ GW string }

	// These are whereabouts' keys, of which the first four make one Range.
	Range             string
	RangeStart        string `json:"range_start"`
	RangeEnd          string `json:"range_end"`
	Exclude           []string
	IPRanges          []Range
	NetworkName       string `json:"network_name"`
	OverlappingRanges *bool  `json:"enable_overlapping_ranges"`
}

// BridgeAddresses are those that the bridge plugin gives the node with isGateway: for each subnet its gateway, or
// else its first address.
func (i IPAM) BridgeAddresses() (found []netip.Prefix) {
	add := func(subnet, gateway string) {
		prefix, err := netip.ParsePrefix(subnet)
		if err != nil {
			return
		}
		address, err := netip.ParseAddr(gateway)
		if err != nil {
			address = prefix.Masked().Addr().Next()
		}
		if own := netip.PrefixFrom(address, prefix.Bits()); own.IsValid() && !slices.Contains(found, own) {
			found = append(found, own)
		}
	}
	add(i.Subnet, i.Gateway)
	add(Range{Text: i.Range}.Subnet().String(), i.Gateway)
	for _, entry := range slices.Concat(i.Ranges...) {
		add(entry.Subnet, entry.Gateway)
	}
	for _, entry := range i.Addresses {
		add(entry.Address, entry.Gateway)
	}
	return found
}

// Gateways are those that the config spells out, or else its routes' next hops.
// host-local makes one up where there is none, and that one need not exist.
func (i IPAM) Gateways() []netip.Addr {
	named := []string{i.Gateway}
	for _, entry := range slices.Concat(i.Ranges...) {
		named = append(named, entry.Gateway)
	}
	for _, entry := range i.Addresses {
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

package whereabouts

import (
	"cmp"
	"slices"

	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// ranges are the network's, with the flat file's defaults.
func (c config) ranges() (first cniconf.Range, more []cniconf.Range) {
	first = cniconf.Range{Text: cmp.Or(c.own.Text, c.flat.Text), Exclude: either(c.own.Exclude, c.flat.Exclude)}
	return first, either(c.own.IPRanges, c.flat.IPRanges)
}

func either[T any](own, fallback []T) []T {
	if len(own) > 0 {
		return own
	}
	return fallback
}

// heldInOverlap lists what other pods hold of the network's subnets through other pools, as when a subnet was widened.
// whereabouts would ask for each one's reservation in turn, at five requests a second, and give up after about thirty.
func (c config) heldInOverlap(pools []Pool, pod string) (held []string) {
	// whereabouts ignores this key in a flat file.
	if c.own.Overlapping != nil && !*c.own.Overlapping {
		return nil
	}
	first, more := c.ranges()
	ranges, networkName := append([]cniconf.Range{first}, more...), cmp.Or(c.own.NetworkName, c.flat.NetworkName)
	for _, pool := range pools {
		subnet := pool.Subnet()
		if pool.Metadata.Name != ObjectName(networkName, pool.Spec.Range) ||
			!slices.ContainsFunc(ranges, func(r cniconf.Range) bool {
				return r.Subnet().Masked() != subnet && r.Subnet().Overlaps(subnet)
			}) {
			continue
		}
		for offset, allocation := range pool.Spec.Allocations {
			if address, ok := pool.AddressAt(offset); ok && allocation.Pod != pod {
				held = append(held, address.String())
			}
		}
	}
	return held
}

// exclude adds addresses to the exclusions of each range.
func (c config) exclude(addresses []string) {
	if len(addresses) == 0 {
		return
	}
	first, more := c.ranges()
	more = slices.Clone(more)
	for i := range more {
		more[i].Exclude = slices.Concat(more[i].Exclude, addresses)
	}
	set(c.IPAM, "exclude", slices.Concat(first.Exclude, addresses))
	set(c.IPAM, "ipRanges", more)
}

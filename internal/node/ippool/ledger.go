// Package ippool reads what whereabouts has handed out, and frees what has leaked.
package ippool

import (
	"context"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// reservation books one address across all pools of a network_name. ADD and DEL write it after the pool.
type reservation struct {
	Metadata kube.Metadata     `json:"metadata"`
	Spec     whereabouts.Owner `json:"spec"`
}

// entry is an allocation in its place.
type entry struct {
	whereabouts.Allocation
	pool, offset string
	subnet       netip.Prefix
	address      netip.Addr
}

// Ledger is whereabouts' objects at about one time.
type Ledger struct {
	pools []whereabouts.Pool
	// entries are in the order of their addresses.
	entries      []entry
	reservations []reservation
}

// Read needs no more than a node's credentials.
func Read(ctx context.Context, client *kube.Client, namespace string) (*Ledger, error) {
	var l Ledger
	var err error
	// In this order, a reservation that an ADD makes meanwhile is not seen without its entry.
	l.reservations, err = kube.List[reservation](ctx, client, whereabouts.ReservationsPath(namespace), nil)
	if err != nil {
		return nil, err
	}
	if l.pools, err = kube.List[whereabouts.Pool](ctx, client, whereabouts.PoolsPath(namespace), nil); err != nil {
		return nil, err
	}
	for _, p := range l.pools {
		for offset, allocation := range p.Spec.Allocations {
			if address, ok := p.AddressAt(offset); ok {
				l.entries = append(l.entries, entry{allocation, p.Metadata.Name, offset, p.Subnet(), address})
			}
		}
	}
	slices.SortStableFunc(l.entries, func(a, b entry) int { return a.address.Compare(b.address) })
	return &l, nil
}

func number(address netip.Addr) *big.Int { return new(big.Int).SetBytes(address.AsSlice()) }

// isFor takes any network_name, since a name alone does not say where that ends.
func (r reservation) isFor(address netip.Addr) bool {
	return strings.HasSuffix("-"+r.Metadata.Name, "-"+whereabouts.ObjectName("", address.String()))
}

// address is the zero value unless the reservation is of that network_name.
func (r reservation) address(networkName string) netip.Addr {
	text, ok := strings.CutPrefix(r.Metadata.Name, whereabouts.ObjectName(networkName, ""))
	if !ok {
		return netip.Addr{}
	}
	return cniconf.ParseIP(strings.ReplaceAll(text, "-", ":"))
}

func (r reservation) books(e entry) bool { return r.Spec.Pod == e.Pod && r.isFor(e.address) }

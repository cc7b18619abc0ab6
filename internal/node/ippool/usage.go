package ippool

import (
	"cmp"
	"context"
	"math/big"
	"net/netip"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// Draw is a network's claim on a pool.
type Draw struct {
	network, networkName, pool string
	reserves                   bool
	from                       cniconf.Range
}

// Draws lists those of some NADs.
func Draws(nads []device.Object) (draws []Draw) {
	for _, nad := range nads {
		config, _ := cniconf.ParseNAD(nad) // A NAD that cannot be read draws on nothing.
		for _, plugin := range config.Plugins {
			ipam := plugin.IPAM
			for _, r := range ipam.WhereaboutsRanges() {
				name := whereabouts.ObjectName(ipam.NetworkName, r.Subnet().Masked().String())
				draws = append(draws, Draw{nad.ID(), ipam.NetworkName, name, ipam.Reserves(), r})
			}
		}
	}
	return draws
}

// ClusterDraws lists those of all the cluster's NADs. It needs an admin's credentials.
func ClusterDraws(ctx context.Context, admin *kube.Client) ([]Draw, error) {
	nads, err := kube.List[device.Object](ctx, admin, kube.NADs, nil)
	if kube.IsNotFound(err) { // Before the first sync there is no CRD.
		return nil, nil
	}
	return Draws(nads), err
}

// Usage says how full a pool is. Networks that take different parts of one pool each have their own.
type Usage struct {
	Pool   string       `json:"pool"`
	Subnet netip.Prefix `json:"subnet"`
	// Networks is empty if none is known, and all of the subnet then counts.
	Networks []string `json:"networks"`
	// Used also counts what a pool that overlaps has taken.
	Used   int      `json:"used"`
	Usable *big.Int `json:"usable"`

	spans []cniconf.Span
}

// Usage has the pools that networks draw on, made yet or not, and any other that has an address in use.
func (l *Ledger) Usage(draws []Draw) []Usage {
	draws = slices.Clone(draws)
	for _, e := range l.entries {
		if !slices.ContainsFunc(draws, func(d Draw) bool { return d.pool == e.pool }) {
			draws = append(draws, Draw{pool: e.pool, from: cniconf.Range{Text: e.subnet.String()}})
		}
	}
	all := []Usage{}
	for _, d := range draws {
		u := l.usageOf(d)
		i := slices.IndexFunc(all, func(other Usage) bool {
			return other.Pool == u.Pool && other.Used == u.Used && slices.Equal(other.spans, u.spans)
		})
		if i < 0 {
			i, all = len(all), append(all, u)
		}
		if d.network != "" && !slices.Contains(all[i].Networks, d.network) {
			all[i].Networks = append(all[i].Networks, d.network)
		}
	}
	slices.SortStableFunc(all, func(a, b Usage) int { return cmp.Compare(a.Pool, b.Pool) })
	return all
}

func (l *Ledger) usageOf(d Draw) Usage {
	u := Usage{
		Pool: d.pool, Subnet: d.from.Subnet().Masked(), Networks: []string{},
		Usable: new(big.Int), spans: d.from.Usable(),
	}
	taken := map[netip.Addr]bool{}
	for _, e := range l.entries {
		if e.pool == d.pool {
			taken[e.address] = true
		}
	}
	if d.reserves {
		for _, r := range l.reservations {
			taken[r.address(d.networkName)] = true
		}
	}
	for _, span := range u.spans {
		u.Usable.Add(u.Usable, number(span.Last)).Sub(u.Usable, number(span.First)).Add(u.Usable, big.NewInt(1))
		for address := range taken {
			if span.Holds(address) {
				u.Used++
			}
		}
	}
	return u
}

// Reaches reports whether that many tenths are in use.
func (u Usage) Reaches(tenths int64) bool {
	return big.NewInt(int64(u.Used)*10).Cmp(new(big.Int).Mul(u.Usable, big.NewInt(tenths))) >= 0
}

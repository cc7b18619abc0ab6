package whereabouts

import (
	"math/big"
	"net/netip"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// Owner is all that whereabouts knows of a pod: no UID, and no node.
type Owner struct {
	// Pod is a namespace/name.
	Pod       string `json:"podref"`
	Interface string `json:"ifname,omitempty"`
}

// Allocation is one address's entry in a Pool.
type Allocation struct {
	Owner
	Container string `json:"id"`
}

// Pool is an IPPool.
type Pool struct {
	Metadata kube.Metadata `json:"metadata"`
	Spec     struct {
		Range string `json:"range"`
		// Allocations are by their offset from the range's address.
		Allocations map[string]Allocation `json:"allocations"`
	} `json:"spec"`
}

// Subnet is the pool's range.
func (p Pool) Subnet() netip.Prefix { return cniconf.ParseCIDR(p.Spec.Range) }

// AddressAt is the address that a key of the allocations stands for.
func (p Pool) AddressAt(offset string) (netip.Addr, bool) {
	base := p.Subnet().Addr()
	steps, err := strconv.ParseUint(offset, 10, 64)
	sum := new(big.Int).SetBytes(base.AsSlice())
	if err != nil || sum.Add(sum, new(big.Int).SetUint64(steps)).BitLen() > base.BitLen() {
		return netip.Addr{}, false
	}
	return netip.AddrFromSlice(sum.FillBytes(make([]byte, base.BitLen()/8)))
}

// ObjectName is whereabouts' name for a subnet's pool, or for an address's reservation.
func ObjectName(networkName, text string) string {
	if strings.HasSuffix(text, ":") {
		text += "0"
	}
	text = strings.NewReplacer(":", "-", "/", "-").Replace(text)
	if networkName == "" {
		return text
	}
	return networkName + "-" + text
}

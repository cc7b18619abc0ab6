package whereabouts

import (
	"math/big"
	"net/netip"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/kube"
)

type storedPool struct {
	Metadata kube.Metadata
	Spec     struct {
		Range       string
		Allocations map[string]struct{ ID, PodRef, IfName string }
	}
}

func (p storedPool) subnet() netip.Prefix { return cniconf.ParseCIDR(p.Spec.Range) }

// AddressAt is the address that a key of a pool's allocations stands for. base is that of the pool's range.
func AddressAt(base netip.Addr, offset string) (netip.Addr, bool) {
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

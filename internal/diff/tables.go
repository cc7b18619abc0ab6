package diff

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/kargs"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

const hostKey = "host"

// describedPool gives a description's pool as a spec writes it.
func describedPool(pool *source.Node) *source.Node {
	written := without(pool, "name", "vfio", "networks")
	if vfio := pool.Get("vfio"); vfio != nil && vfio.Text == "true" {
		written = with(written, "driver", text(device.VFIODriver))
	}
	return withDriver(written)
}

// withDriver fills in the default, so that writing it out is no change.
func withDriver(pool *source.Node) *source.Node {
	return withoutZeros(with(pool, "driver", text(cmp.Or(pool.Get("driver").Str(), device.KernelDriver))))
}

// withResource gives a template's network the annotation that a rendered one has from its pool.
func withResource(metadata *source.Node, config string, pools *source.Node) *source.Node {
	parsed, err := cniconf.Parse(config)
	if err != nil {
		return metadata
	}
	resource := pools.Get(parsed.Main().Pool, "resource")
	if resource == nil {
		return metadata
	}
	return with(metadata, "annotations", with(metadata.Get("annotations"), device.ResourceNameAnnotation, resource))
}

// describedBond gives a description's bond as a spec writes it.
func describedBond(bond *source.Node) *source.Node {
	written := without(bond, "lacpRate", "xmitHashPolicy", "waiting")
	return withoutZeros(with(with(written, "lacp_rate", bond.Get("lacpRate")),
		"xmit_hash_policy", bond.Get("xmitHashPolicy")))
}

// withBondDefaults fills them into a template's uplink, as a description has them.
func withBondDefaults(uplink *source.Node) *source.Node {
	written := uplink.Get("bond")
	if written == nil {
		return uplink
	}
	defaults := (&site.Bond{Mode: written.Get("mode").Str()}).Described()
	encoded, _ := json.Marshal(defaults)  // It has only strings and numbers.
	bond, _ := parseJSON(string(encoded)) // It was just encoded.
	bond = describedBond(bond)
	for _, field := range written.Fields {
		bond = with(bond, field.Key, field.Value)
	}
	return with(uplink, "bond", bond)
}

// hostTable is the [host] that gives the arguments, or nil.
func hostTable(args []string) (host *source.Node) {
	for _, arg := range args {
		if kargs.IsForIOMMU(arg) {
			host = with(host, "iommu", &source.Node{Kind: source.Bool, Text: "true"})
		}
	}
	for size, count := range kargs.Hugepages(args) {
		pages := &source.Node{Kind: source.Number, Text: strconv.Itoa(count)}
		host = with(host, "hugepages", with(host.Get("hugepages"), size.String(), pages))
	}
	return host
}

package try

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// primaryName is the interface of the cluster's own network.
const primaryName = "eth0"

// request is what Multus passes to the plugins from an entry of a pod's annotation.
type request struct {
	Name, Namespace, Interface string
	IPs                        []string
	MAC                        string
	DefaultRoute               []netip.Addr               `json:"default-route"`
	PortMappings               json.RawMessage            `json:",omitempty"`
	Bandwidth                  json.RawMessage            `json:",omitempty"`
	CNIArgs                    map[string]json.RawMessage `json:"cni-args"`
	// Pod is the kind and name of the object that asks.
	Pod string
}

func (r request) asksForMore() bool {
	return len(r.IPs)+len(r.MAC)+len(r.Interface)+len(r.DefaultRoute)+
		len(r.PortMappings)+len(r.Bandwidth)+len(r.CNIArgs) > 0
}

// planRequest takes the first pod's that asks for more than the network, and makes up addresses if they are missing.
func (j *job) planRequest(config cniconf.Config, read *nad.Set) {
	for _, object := range read.Others {
		requests := requestsIn(object.Tree)
		at := slices.IndexFunc(requests, func(r request) bool {
			namespace := cmp.Or(r.Namespace, object.Namespace, device.DefaultNamespace)
			return namespace+"/"+r.Name == j.NAD.ID() && r.asksForMore()
		})
		if at >= 0 {
			j.Request = requests[at]
			j.Request.Pod = object.Kind + " " + object.Name
			break
		}
	}
	r, main := &j.Request, config.Main()
	r.Interface = cmp.Or(r.Interface, cniconf.ExpectedInterface(j.NAD.Spec.Config), "net1")
	if r.Interface == "net1" && main.LinkInContainer && main.Master == "net1" {
		r.Interface = "net2"
	}
	given := len(main.IPAM.Addresses) + len(keysOf(main).Args.CNI.IPs) + len(r.IPs) + len(r.CNIArgs["ips"])
	if main.IPAM.Type == "static" && given == 0 {
		r.IPs = addressesFor(main, r.DefaultRoute)
		j.madeUp("a pod that asks for %s", strings.Join(r.IPs, " and "))
	}
}

func requestsIn(node *source.Node) (requests []request) {
	if node == nil {
		return nil
	}
	requests = parseRequests(node.Get(device.NetworksAnnotation).Str())
	for _, field := range node.Fields {
		requests = append(requests, requestsIn(field.Value)...)
	}
	for _, item := range node.Items {
		requests = append(requests, requestsIn(item)...)
	}
	return requests
}

// parseRequests reads either form of the annotation. It passes over one that a tool has yet to fill in.
func parseRequests(text string) (requests []request) {
	if text == "" || strings.Contains(text, "${") || strings.Contains(text, "{{") {
		return nil
	}
	if strings.ContainsAny(text, `[{"`) {
		if json.Unmarshal([]byte(text), &requests) != nil {
			return nil
		}
		return requests
	}
	for item := range strings.SplitSeq(text, ",") {
		var r request
		r.Namespace, r.Name, r.Interface = device.SplitSelection(item)
		requests = append(requests, r)
	}
	return requests
}

// neighbour is an address beside the gateway, and none of those taken.
func neighbour(gateway netip.Addr, taken []netip.Addr) netip.Prefix {
	bits := 64
	if gateway.Is4() {
		// A gateway is neither the first address of its subnet nor the last.
		for bits = 24; bits > 8; bits-- {
			subnet := netip.PrefixFrom(gateway, bits)
			if subnet.Contains(gateway.Prev()) && subnet.Contains(gateway.Next()) {
				break
			}
		}
	}
	address := netip.PrefixFrom(gateway, bits).Masked().Addr().Next()
	for slices.Contains(taken, address) {
		address = address.Next()
	}
	return netip.PrefixFrom(address, bits)
}

// isOnSubnet is false for a gateway that any address of its family can use.
func isOnSubnet(gateway netip.Addr) bool {
	return gateway.IsValid() && !gateway.IsUnspecified() && (gateway.Is4() || !gateway.IsLinkLocalUnicast())
}

// addressesFor gives a pod a neighbour of each gateway, and an address of each family that the routes have.
func addressesFor(main cniconf.Plugin, asked []netip.Addr) (addresses []string) {
	var prefixes []netip.Prefix
	routes := keysOf(main).IPAM.Routes
	gateways := slices.Clone(asked)
	for _, route := range routes {
		gateways = append(gateways, cniconf.ParseIP(route.GW))
	}
	for _, gateway := range gateways {
		if isOnSubnet(gateway) &&
			!slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(gateway) }) {
			prefixes = append(prefixes, neighbour(gateway, gateways))
		}
	}
	for _, route := range routes {
		is6 := strings.Contains(route.Dst, ":")
		if slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Addr().Is6() == is6 }) {
			continue
		}
		if is6 {
			prefixes = append(prefixes, netip.MustParsePrefix("2001:db8::100/64"))
		} else {
			prefixes = append(prefixes, leased)
		}
	}
	if len(prefixes) == 0 {
		prefixes = append(prefixes, leased)
	}
	for _, prefix := range prefixes {
		addresses = append(addresses, prefix.String())
	}
	return addresses
}

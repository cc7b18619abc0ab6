package device

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// attachment is an entry of that annotation.
type attachment struct {
	Name, Interface string
	IPs             []netip.Addr
	DeviceInfo      struct {
		PCI struct {
			Address string `json:"pci-address"`
		}
	} `json:"device-info"`
}

func attachmentsOf(pod Object) (attachments []attachment) {
	// It may have none.
	_ = json.Unmarshal([]byte(pod.Metadata.Annotations[device.NetworkStatusAnnotation]), &attachments)
	return attachments
}

// wantAttached checks a running pod's interface on a network against the config, and that its gateways answer.
func (p *Pods) wantAttached(t *testing.T, name string, n network) Link {
	t.Helper()
	requests, request := p.pods[name].requests, p.pods[name].request(n.id)
	link := p.LinkTo(t, name, n.id)
	for _, subnets := range n.subnets {
		link.In(t, subnets...)
	}
	for _, text := range request.IPs {
		if !slices.Contains(link.Addresses, netip.MustParsePrefix(text)) {
			t.Errorf("%s asked for %s, and has %v", name, text, link.Addresses)
		}
	}
	if n.main.IPAM.Type != "" && len(link.Addresses) == 0 {
		t.Errorf("%s gave %s no address", n.main.IPAM.Type, name)
	}
	if n.mtu != 0 && link.MTU != n.mtu {
		t.Errorf("%s has the MTU %d, not %d", name, link.MTU, n.mtu)
	}
	if request.MAC != "" && link.MAC != request.MAC {
		t.Errorf("%s has the MAC %s, not %s", name, link.MAC, request.MAC)
	}
	for key, want := range n.sysctls {
		got := p.Sh(t, link.Enter()+"sysctl -n "+shellescape.Quote(strings.Replace(key, "IFNAME", link.Name, 1)))
		if !slices.Equal(strings.Fields(got), strings.Fields(want)) {
			t.Errorf("%s has %s = %s, not %s", name, key, strings.TrimSpace(got), want)
		}
	}
	if len(requests) > 1 {
		// DHCP may put two of the pod's links in one subnet, and a strict filter then drops the second one's answers.
		p.Sh(t, link.Enter()+"sysctl -qw net.ipv4.conf.all.rp_filter=2")
	}
	for _, gateway := range n.gateways(link) {
		if p.Succeeds(t, link.findsRouter(gateway)) {
			t.Logf("%s has %v, and gateway %s answers", name, link.Addresses, gateway)
		} else {
			t.Errorf("%s has %v, but gateway %s does not answer", name, link.Addresses, gateway)
		}
	}
	return link
}

// reported is what the pod's annotation tells of a network.
func (p *Pods) reported(t *testing.T, name, network string) attachment {
	t.Helper()
	object, ifName := p.Cluster.List(t, PodsPath)[Namespace+"/"+name], p.pods[name].ifName(network)
	attachments := attachmentsOf(object)
	i := slices.IndexFunc(attachments, func(a attachment) bool { return a.Name == network && a.Interface == ifName })
	if i < 0 {
		t.Fatalf("%s of %s is not in %s", ifName, name, object.Metadata.Annotations[device.NetworkStatusAnnotation])
	}
	return attachments[i]
}

// wantReported checks that the pod has the addresses that its annotation tells.
func (p *Pods) wantReported(t *testing.T, link Link, network string) {
	t.Helper()
	for _, address := range p.reported(t, link.Pod, network).IPs {
		link.In(t, testenv.Value(address.Prefix(address.BitLen())))
	}
}

// wantTraffic sends packets of the link's full size to a peer, in each of its subnets.
func (p *Pods) wantTraffic(t *testing.T, from, to Link) {
	t.Helper()
	const icmpHeader, ipv4Header, ipv6Header = 8, 20, 40
	script := ""
	for _, address := range to.Addresses {
		header := ipv6Header
		if address.Addr().Is4() {
			header = ipv4Header
		}
		script += from.Ping(address.Addr(), fmt.Sprint("-M do -s ", from.MTU-header-icmpHeader))
	}
	p.Sh(t, script)
	t.Logf("%s reaches %s at %v", from.Pod, to.Pod, to.Addresses)
}

package device

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

const primaryInterface = "eth0"

// Link is an interface of a running pod, as the kernel has it.
type Link struct {
	Pod, Name, MAC string
	// Device is the bus address of its hardware. Linux tells it from 5.14.
	Device string
	MTU    int
	// Addresses are the global ones, and Routers the next hops of its routes.
	Addresses []netip.Prefix
	Routers   []netip.Addr
	pid       string
}

// Links returns the interfaces of a pod that was waited for, on the primary network and the others.
func (p *Pods) Links(t *testing.T, name string) map[string]Link {
	t.Helper()
	pid := p.pods[name].pid
	links, err := parseLinks(p.Sh(t, Link{pid: pid}.Enter()+"sh -c 'ip -j -d address; ip -j route; ip -j -6 route'"))
	testenv.Must(t, err)
	for ifName, link := range links {
		link.Pod, link.pid = name, pid
		links[ifName] = link
	}
	return links
}

func parseLinks(listing string) (map[string]Link, error) {
	var listed []struct {
		IfName, Address, ParentDev string
		MTU                        int
		Addresses                  []struct {
			Local     netip.Addr
			PrefixLen int
			Scope     string
		} `json:"addr_info"`
	}
	decoder := json.NewDecoder(strings.NewReader(listing))
	if err := decoder.Decode(&listed); err != nil {
		return nil, err
	}
	links := map[string]Link{}
	for _, entry := range listed {
		link := Link{Name: entry.IfName, MAC: entry.Address, Device: entry.ParentDev, MTU: entry.MTU}
		for _, address := range entry.Addresses {
			if address.Scope == "global" {
				link.Addresses = append(link.Addresses, netip.PrefixFrom(address.Local, address.PrefixLen))
			}
		}
		if link.Name == primaryInterface || strings.HasPrefix(link.Name, "net") {
			links[link.Name] = link
		}
	}
	for decoder.More() {
		var routes []struct {
			Dev     string
			Gateway netip.Addr
		}
		if err := decoder.Decode(&routes); err != nil {
			return nil, err
		}
		for _, route := range routes {
			link, ok := links[route.Dev]
			if ok && route.Gateway.IsValid() && !slices.Contains(link.Routers, route.Gateway) {
				link.Routers = append(link.Routers, route.Gateway)
				links[route.Dev] = link
			}
		}
	}
	return links, nil
}

// Primary is a pod's interface on the cluster's own network.
func (p *Pods) Primary(t *testing.T, name string) Link {
	t.Helper()
	link := p.Links(t, name)[primaryInterface]
	if len(link.Addresses) == 0 {
		t.Fatalf("%s has no address on %s", name, primaryInterface)
	}
	return link
}

// LinkTo is a pod's interface on a network that it asked for.
func (p *Pods) LinkTo(t *testing.T, name, network string) Link {
	t.Helper()
	links := p.Links(t, name)
	link, ok := links[p.pods[name].ifName(network)]
	if !ok {
		t.Fatalf("%s runs without %s, and has %v", name, network, slices.Sorted(maps.Keys(links)))
	}
	return link
}

// PodsOn lists the suite's pods that ask for a network.
func (p *Pods) PodsOn(network string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(p.pods)) {
		if p.pods[name].requestIndex(network) >= 0 {
			names = append(names, name)
		}
	}
	return names
}

// In returns the link's address in one of the subnets, which it must have.
func (l Link) In(t *testing.T, subnets ...netip.Prefix) netip.Addr {
	t.Helper()
	for _, address := range l.Addresses {
		if slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(address.Addr()) }) {
			return address.Addr()
		}
	}
	t.Fatalf("%s of %s has no address in %v: %v", l.Name, l.Pod, subnets, l.Addresses)
	return netip.Addr{}
}

// Enter is the start of a command that runs in the pod's network namespace.
func (l Link) Enter() string { return "nsenter -n -t " + l.pid + " " }

// Ping is a line of script that fails unless the pod gets an answer through the link.
func (l Link) Ping(address netip.Addr, flags ...string) string {
	return fmt.Sprintf("%sping -q -c 1 -w 120 -I %s %s %s\n", l.Enter(), l.Name, strings.Join(flags, " "), address)
}

// findsRouterAfresh takes no earlier answer.
func (l Link) findsRouterAfresh(address netip.Addr) string {
	return l.Enter() + "ip neighbour flush dev " + l.Name + "\n" + l.findsRouter(address)
}

// findsRouter is a script that also takes a router's answer to ARP or neighbour discovery, as many drop pings.
func (l Link) findsRouter(address netip.Addr) string {
	return fmt.Sprintf(`deadline=$(($(date +%%s) + 120))
		until %[1]sping -q -c 1 -W 2 -I %[2]s %[3]s >/dev/null ||
			%[1]sip neighbour show to %[3]s dev %[2]s nud reachable | grep -q .; do
			test "$(date +%%s)" -lt "$deadline"; sleep 1
		done`, l.Enter(), l.Name, address)
}

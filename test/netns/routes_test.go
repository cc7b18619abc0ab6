//go:build linux

package netns

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/containernetworking/plugins/pkg/ns"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// dualStackPrimary has both default routes at the usual metrics, as most primaries do.
const dualStackPrimary = `{"cniVersion":"1.0.0","name":"cluster","plugins":[
	{"type":"bridge","bridge":"cni0","isDefaultGateway":true,
	"ipam":{"type":"host-local","ranges":[[{"subnet":"10.42.0.0/24"}],[{"subnet":"fd00:42::/64"}]]}}]}`

// testRoutesAndIsolation takes a layer whose spec has none of these settings.
func testRoutesAndIsolation(t *testing.T, n *node, standard layer) {
	spec := testenv.ReadFile(t, "testdata/routes.toml")
	strict, ignoreAPI := built(t, spec), built(t, spec+"global_namespaces = []\n", "--ignore-k8s-api")
	// These stand for a service and the node's own address, which only the way through eth0 leads to.
	ip(t, "address add 10.43.0.10/32 dev lo\naddress add fd00:43::a/128 dev lo\naddress add 192.0.2.10/32 dev lo")
	t.Cleanup(func() {
		ip(t, "address del 10.43.0.10/32 dev lo\naddress del fd00:43::a/128 dev lo\naddress del 192.0.2.10/32 dev lo")
	})
	// Other tests' primary has no IPv6 address.
	t.Cleanup(func() { ip(t, "link delete cni0") })
	for _, group := range []struct {
		name  string
		files layer
		run   func(*testing.T, *node)
	}{
		{"never the default route", standard, testNeverDefault},
		{"cluster routes", strict, testClusterRoutes},
		{"isolation", strict, testIsolation},
		{"ignore_k8s_api", ignoreAPI, testPolicyIgnoringAPI},
	} {
		t.Run(group.name, func(t *testing.T) {
			n.boot(t, group.files)
			startJournal(t)
			group.run(t, n)
		})
	}
}

// router is another host behind br-plant. It forwards nothing.
type router struct{ host string }

func startRouter(tb testing.TB) router {
	tb.Helper()
	r := router{addHostLink(tb, "plant0", "10.20.0.1/24")}
	// The bridge is there already if a pod has used it.
	_ = exec.Command("ip", "link", "add", "br-plant", "type", "bridge").Run()
	ip(tb, "link set br-plant up type bridge mcast_snooping 0\nlink set plant0 master br-plant")
	testenv.Run(tb, "sysctl", "-qw", "net.ipv6.conf.br-plant.disable_ipv6=1")
	tb.Cleanup(func() { ip(tb, "link delete br-plant") })
	for _, address := range []string{"10.21.0.1/24", "fd00:20::1/64", "fe80::1/64"} {
		testenv.Run(tb, "ip", "-netns", r.host, "address", "add", address, "dev", "port", "nodad")
	}
	return r
}

// advertise offers the router as a preferred default one, a /64 for SLAAC, and routes to ::/0, 8000::/1 and a /48.
func (r router) advertise(tb testing.TB, prefix string) {
	tb.Helper()
	const hour = "\x00\x00\x0e\x10"
	message := "\x86\x00\x00\x00\x40\x08\x0e\x10" + strings.Repeat("\x00", 8) +
		"\x03\x04\x40\xc0" + hour + hour + "\x00\x00\x00\x00" + string(net.ParseIP(prefix))
	for _, route := range []struct {
		length byte
		prefix string
	}{{0, "::"}, {1, "8000::"}, {48, "fd00:99::"}} {
		message += string([]byte{24, 3, route.length, 8}) + hour + string(net.ParseIP(route.prefix))
	}
	testenv.Must(tb, ns.WithNetNSPath("/run/netns/"+r.host, func(ns.NetNS) error {
		port := testenv.Value(net.InterfaceByName("port"))
		socket := testenv.Value(unix.Socket(unix.AF_INET6, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_ICMPV6))
		defer unix.Close(socket)
		at := func(address string) *unix.SockaddrInet6 {
			return &unix.SockaddrInet6{Addr: [16]byte(net.ParseIP(address)), ZoneId: uint32(port.Index)}
		}
		return errors.Join(unix.Bind(socket, at("fe80::1")),
			unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, 255),
			unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_LOOP, 0),
			unix.Sendto(socket, []byte(message), 0, at("ff02::1")))
	}))
}

// advertiseTo returns once the pod has an address from the prefix, which the kernel reads after the routes.
func (r router) advertiseTo(tb testing.TB, p *pod, prefix string) {
	tb.Helper()
	testenv.WaitUntil(tb, "net1 has an address in "+prefix, func() bool {
		r.advertise(tb, prefix)
		return strings.Contains(p.ip(tb, "address", "show", "net1"), strings.TrimSuffix(prefix, ":"))
	})
}

// routes lists the main table, with a line such as "default via 10.42.0.1 eth0" for each next hop.
func (p *pod) routes(tb testing.TB) (lines []string) {
	tb.Helper()
	type hop struct{ Gateway, Dev string }
	for _, family := range []string{"-4", "-6"} {
		var routes []struct {
			hop
			Dst      string
			Nexthops []hop
		}
		testenv.Must(tb, json.Unmarshal([]byte(p.ip(tb, family, "-json", "route")), &routes))
		for _, route := range routes {
			for _, h := range append(route.Nexthops, route.hop) {
				if h.Gateway != "" {
					lines = append(lines, fmt.Sprintf("%s via %s %s", route.Dst, h.Gateway, h.Dev))
				}
			}
		}
	}
	return lines
}

// wantRoutes wants exactly these routes through gateways.
func (p *pod) wantRoutes(tb testing.TB, want ...string) {
	tb.Helper()
	if got := p.routes(tb); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		tb.Errorf("the pod has the routes\n%q, want\n%q", got, want)
	}
}

// reach leaves the way to the pod's routes.
func (p *pod) reach(address string) error {
	return exec.Command("ip", "netns", "exec", filepath.Base(p.NetNS), "ping", "-c1", "-W1", address).Run()
}

func (p *pod) wantToReach(tb testing.TB, addresses ...string) {
	tb.Helper()
	for _, address := range addresses {
		testenv.WaitUntil(tb, "the pod reaches "+address, func() bool { return p.reach(address) == nil })
	}
}

// applyAnnotated makes a NAD in the cluster alone, with a value for the annotation and these keys in its config.
func (n *node) applyAnnotated(tb testing.TB, id, value, keys string) {
	tb.Helper()
	namespace, name, _ := strings.Cut(id, "/")
	testenv.Must(tb, n.cluster.Admin.Apply(tb.Context(), kube.NADPath(namespace, name), device.Object{
		APIVersion: device.NADAPIVersion, Kind: device.KindNAD,
		Metadata: device.Metadata{Name: name, Annotations: map[string]string{device.DefaultRouteAnnotation: value}},
		Spec:     device.NADSpec{Config: `{"cniVersion":"1.0.0",` + keys + `}`},
	}, nil))
}

func onPlant(ipam string) string { return `"type":"bridge","bridge":"br-plant","ipam":` + ipam }

// routedPlant has default routes of both families.
const routedPlant = `{"type":"host-local","ranges":[[{"subnet":"10.20.0.0/24"}],[{"subnet":"fd00:20::/64"}]],
	"routes":[{"dst":"0.0.0.0/0"},{"dst":"::/0"}]}`

// serveDHCP runs dnsmasq with one more option, and has leases renewed every three seconds.
func (r router) serveDHCP(tb testing.TB, option string) *dhcpServer {
	tb.Helper()
	testenv.Tools(tb, "dnsmasq")
	s := &dhcpServer{host: r.host, dir: testenv.WriteFiles(tb, map[string]string{"log": ""})}
	s.dnsmasq = testenv.StartDaemon(tb, exec.Command("ip", "netns", "exec", s.host, "dnsmasq", "--no-daemon",
		"--conf-file=/dev/null", "--port=0", "--no-ping", "--dhcp-authoritative",
		"--dhcp-range=10.20.0.100,10.20.0.250,1h", "--dhcp-option="+option, "--dhcp-option=option:T1,3",
		"--dhcp-leasefile="+s.dir+"/leases", "--log-facility="+s.dir+"/log"))
	testenv.WaitUntil(tb, "dnsmasq serves", func() bool {
		return strings.Contains(testenv.ReadFile(tb, s.dir+"/log"), "IP range")
	})
	return s
}

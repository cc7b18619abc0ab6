//go:build linux

package vm

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	siteAddress   = "192.168.100.1"
	nodeAddress   = "192.168.100.10"
	managementMAC = "52:54:00:00:00:01"
)

// segments are the site's Ethernet segments: a tap each, with the site's addresses on it.
var segments = map[string][]string{
	"management": {siteAddress + "/24"},
	"lan":        {"10.1.0.1/24"},
	"aux":        {"10.2.0.1/24"},
	"spare":      {"10.3.0.1/24"},
	"office":     {"10.4.0.1/24"},
	"plant":      {"10.5.0.1/24", "fd05::1/64"},
	"plant42":    {"10.42.0.1/24", "fd42::1/64"},
	"plant43":    {"10.43.0.1/24", "fd43::1/64"},
	"plant44":    {"10.44.0.1/24", "fd44::1/64"},
}

// site is the network around the device: a network namespace with no route out.
type site struct {
	dir  string
	ns   ns.NetNS
	dhcp *testenv.Daemon
}

func newSite(t *testing.T) *site {
	t.Helper()
	testenv.Root(t)
	testenv.Tools(t, "nsenter", "ip", "dnsmasq")
	s := &site{dir: t.TempDir()}
	var err error
	s.ns, err = ns.TempNetNS()
	testenv.Must(t, err)
	t.Cleanup(func() { _ = s.ns.Close() })

	script := "link set lo up\n"
	all := maps.Clone(segments)
	for _, segment := range fleetSegments() {
		all[segment.name] = []string{segment.peer.String() + "/24"}
	}
	for name, addresses := range all {
		script += fmt.Sprintf("tuntap add dev %s mode tap\nlink set %[1]s up\n", name)
		for _, address := range addresses {
			script += fmt.Sprintf("address add %s dev %s nodad\n", address, name)
		}
	}
	ip := s.command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(script)
	testenv.Output(t, ip)
	// Or any segment would answer for all, and a frame on the wrong VLAN go unnoticed.
	testenv.Output(t, s.command("sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore"))
	// Or a frame that leaks into another VLAN might be dropped for its source.
	testenv.Output(t, s.command("sh", "-c", "echo 0 | tee /proc/sys/net/ipv4/conf/*/rp_filter"))
	startSwitch(t, s)

	s.dhcp = s.start(t, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping",
		"--dhcp-authoritative", "--dhcp-leasefile="+s.path("leases"),
		"--dhcp-range=192.168.100.0,static", "--dhcp-host="+managementMAC+","+nodeAddress,
		"--dhcp-range=10.1.0.100,10.1.0.199", "--dhcp-range=set:office,10.4.0.100,10.4.0.199",
		"--dhcp-range=10.5.0.100,10.5.0.199", "--dhcp-range=10.42.0.100,10.42.0.199",
		"--dhcp-range=10.43.0.100,10.43.0.199", "--dhcp-range=10.44.0.100,10.44.0.199",
		"--dhcp-range=fd05::,ra-only", "--dhcp-range=fd42::,ra-only", "--dhcp-range=fd43::,ra-only",
		"--dhcp-range=fd44::,ra-only",
		"--quiet-ra",
		// Renewals on the office segment come soon enough to watch.
		"--dhcp-option=tag:office,option:T1,10")
	return s
}

func (s *site) inside(f func() error) error {
	return s.ns.Do(func(ns.NetNS) error { return f() })
}

func (s *site) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = s.inside(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) command(name string, args ...string) *exec.Cmd {
	line := s.commandLine(name, args...)
	return exec.Command(line[0], line[1:]...)
}

func (s *site) commandLine(name string, args ...string) []string {
	return append([]string{"nsenter", fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), s.ns.Fd()), name}, args...)
}

func (s *site) start(t *testing.T, name string, args ...string) *testenv.Daemon {
	t.Helper()
	// StartDaemon would bury the device's report of a failure under the servers' logs.
	d := testenv.StartSharedDaemon(t, s.command(name, args...), s.path(name+".log"))
	t.Cleanup(d.Stop)
	return d
}

// acks counts the times that the DHCP server granted or renewed address.
func (s *site) acks(segment string, address netip.Addr) int {
	return strings.Count(s.dhcp.Log(), fmt.Sprintf("DHCPACK(%s) %s ", segment, address))
}

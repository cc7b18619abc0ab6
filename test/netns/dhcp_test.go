//go:build linux

package netns

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	dhcpServerAddress = "10.7.0.1"
	unitDir           = "/usr/lib/systemd/system"
)

type dhcpServer struct {
	dir, host string
	dnsmasq   *testenv.Daemon
}

// startDHCPServer runs dnsmasq on another host behind br-leased.
func startDHCPServer(tb testing.TB, firstHost string) *dhcpServer {
	tb.Helper()
	testenv.Tools(tb, "dnsmasq")
	s := &dhcpServer{host: addHostLink(tb, "uplink0", dhcpServerAddress+"/24")}
	// The bridge is there already if a pod has used it.
	_ = exec.Command("ip", "link", "add", "br-leased", "type", "bridge").Run()
	ip(tb, "link set br-leased up\nlink set uplink0 master br-leased")
	s.start(tb, firstHost)
	return s
}

// start gives out addresses from 10.7.0.firstHost, and has them renewed every three seconds.
func (s *dhcpServer) start(tb testing.TB, firstHost string) {
	tb.Helper()
	s.dir = testenv.WriteFiles(tb, map[string]string{"log": ""})
	cmd := exec.Command("ip", "netns", "exec", s.host, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0",
		"--no-ping", "--dhcp-authoritative", "--dhcp-sequential-ip", "--dhcp-range=10.7.0."+firstHost+",10.7.0.250,1h",
		"--dhcp-option=option:router", "--dhcp-option=option:T1,3", "--dhcp-option=option:T2,4",
		"--dhcp-leasefile="+s.dir+"/leases", "--log-facility="+s.dir+"/log")
	s.dnsmasq = testenv.StartDaemon(tb, cmd)
	testenv.WaitUntil(tb, "dnsmasq serves", func() bool {
		return strings.Contains(testenv.ReadFile(tb, s.dir+"/log"), "IP range")
	})
}

func (s *dhcpServer) leases(tb testing.TB) int {
	return strings.Count(testenv.ReadFile(tb, s.dir+"/leases"), "\n")
}

// releases counts those that fitted a lease, to which dnsmasq adds no remark.
func (s *dhcpServer) releases(tb testing.TB) int {
	return len(regexp.MustCompile(`(?m)DHCPRELEASE\(port\) \S+ \S+ *$`).
		FindAllString(testenv.ReadFile(tb, s.dir+"/log"), -1))
}

func (s *dhcpServer) wantReleases(tb testing.TB, want int) {
	tb.Helper()
	if s.releases(tb) != want {
		tb.Errorf("want %d releases in:\n%s", want, testenv.ReadFile(tb, s.dir+"/log"))
	}
}

// waitForRenewal waits for two more acknowledgements, of which at most one can be for a new lease.
func (s *dhcpServer) waitForRenewal(tb testing.TB, address string) {
	tb.Helper()
	count := func() int { return strings.Count(testenv.ReadFile(tb, s.dir+"/log"), "DHCPACK(port) "+address+" ") }
	before := count()
	testenv.WaitUntil(tb, address+" is renewed", func() bool { return count() >= before+2 })
}

func unitText(tb testing.TB, unit string) string {
	tb.Helper()
	return testenv.ReadFile(tb, filepath.Join(unitDir, unit))
}

// unitSetting returns the last value of a key in a unit file of the layer.
func unitSetting(tb testing.TB, unit, key string) (value string) {
	tb.Helper()
	for line := range strings.Lines(unitText(tb, unit)) {
		if rest, ok := strings.CutPrefix(line, key+"="); ok {
			value = strings.TrimSpace(rest)
		}
	}
	return value
}

// activator stands in for systemd, following the layer's two DHCP units. test/vm has the real one.
type activator struct{ pid atomic.Int64 }

func activateDHCP(tb testing.TB) *activator {
	tb.Helper()
	path := unitSetting(tb, "netlayer-dhcp.socket", "ListenStream")
	command := strings.Fields(unitSetting(tb, "netlayer-dhcp.service", "ExecStart"))
	idleStatus := unitSetting(tb, "netlayer-dhcp.service", "RestartPreventExitStatus")
	testenv.Must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	testenv.Must(tb, err)
	socket, err := listener.File()
	testenv.Must(tb, err)

	a, ended := &activator{}, make(chan struct{})
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(ended)
		// The service dies with the thread that started it.
		runtime.LockOSThread()
		for restart := false; ctx.Err() == nil; {
			if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(socket.Fd()), Events: unix.POLLIN}}, 50); ready <= 0 &&
				!restart {
				continue
			}
			cmd := exec.CommandContext(ctx, command[0], command[1:]...)
			cmd.Env, cmd.ExtraFiles = []string{"LISTEN_FDS=1"}, []*os.File{socket}
			testenv.KillWithParent(cmd)
			if cmd.Start() != nil {
				return
			}
			a.pid.Store(int64(cmd.Process.Pid))
			_ = cmd.Wait()
			a.pid.Store(0)
			restart = strconv.Itoa(cmd.ProcessState.ExitCode()) != idleStatus
		}
	}()
	tb.Cleanup(func() {
		cancel()
		<-ended
		socket.Close()
		listener.Close()
	})
	return a
}

// upstreamPID is the service's child that runs the plugin's own daemon.
func (a *activator) upstreamPID(tb testing.TB) (pid int) {
	tb.Helper()
	parent := fmt.Sprintf("\nPPid:\t%d\n", a.pid.Load())
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		status, _ := os.ReadFile(path)
		commandLine, _ := os.ReadFile(filepath.Dir(path) + "/cmdline")
		if strings.Contains(string(status), parent) && strings.Contains(string(commandLine), "daemon") {
			pid, _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return pid
		}
	}
	tb.Fatal("the upstream daemon does not run")
	return 0
}

// signal ends a process of the service, and waits for the service's next start.
func (a *activator) signal(tb testing.TB, pid int, signal unix.Signal) {
	tb.Helper()
	before := a.pid.Load()
	if pid <= 0 {
		tb.Fatal("the service does not run")
	}
	testenv.Must(tb, unix.Kill(pid, signal))
	testenv.WaitUntil(tb, "the service is back", func() bool {
		now := a.pid.Load()
		return now != 0 && now != before
	})
}

// shortenDHCPTimeout has the real daemon give a silent server two seconds, from its next start.
// It then asks only once, and a bridge's new port may drop that request: no ADD may count on a lease from it.
func shortenDHCPTimeout(t *testing.T) {
	const plugin = device.BinDir + "/dhcp"
	dir := t.TempDir()
	testenv.Run(t, "cp", plugin, dir+"/dhcp")
	testenv.Must(t, os.WriteFile(dir+"/wrapper",
		fmt.Appendf(nil, "#!/bin/sh\nexec '%s/dhcp' \"$@\" ${1:+-resendtimeout 2s}\n", dir), 0o755))
	testenv.Must(t, unix.Mount(dir+"/wrapper", plugin, "", unix.MS_BIND, ""))
	t.Cleanup(func() { testenv.Must(t, unix.Unmount(plugin, unix.MNT_DETACH)) })
}

func testClientIDs(t *testing.T, n *node, files layer) {
	server := startDHCPServer(t, "100")
	waitForLeases := func(t *testing.T, want int) {
		t.Helper()
		testenv.WaitUntil(t, fmt.Sprintf("the server has %d leases", want), func() bool {
			return server.leases(t) == want
		})
	}
	first := n.newPod(t, "leased")
	var address string
	t.Run("first boot", func(t *testing.T) {
		activateDHCP(t)
		address = first.start(t, "net1").address(t, "net1")
	})
	// The sandbox goes with the boot, and has no DEL. The server's namespace lives on in dnsmasq.
	ip(t, "netns delete "+filepath.Base(first.NetNS))
	n.boot(t, files)
	ip(t, fmt.Sprintf("netns attach %s %d", server.host, server.dnsmasq.Process().Pid))
	activateDHCP(t)

	t.Run("the same pod on another device has another address", func(t *testing.T) {
		replace(t, "/etc/machine-id", strings.Repeat("2", 32)+"\n")
		clone := first.recreate(t).start(t, "net1")
		if clone.address(t, "net1") == address {
			t.Errorf("both have %s", address)
		}
		clone.stop(t)
		waitForLeases(t, 1)
	})
	t.Run("a pod keeps its address over a reboot", func(t *testing.T) {
		second := first.recreate(t).start(t, "net1")
		if got := second.address(t, "net1"); got != address {
			t.Errorf("it had %s, and has %s", address, got)
		}
		// A late DEL of the old sandbox must leave the lease to the new one.
		third, before := first.recreate(t).start(t, "net1"), server.releases(t)
		second.stop(t)
		server.waitForRenewal(t, address)
		server.wantReleases(t, before)
		third.stop(t)
		waitForLeases(t, 0)
	})
	t.Run("a failed ADD leaves the lease for the next try", func(t *testing.T) {
		n.applyNAD(t, "direct", `"type":"macvlan","master":"br-leased","ipam":{"type":"dhcp"}`)
		failed, before := n.newPod(t, "direct,shared"), server.releases(t)
		failed.wantRefused(t, types.ErrInternal, `"shared"`)
		addHostLink(t, "lan0", "10.2.0.1/24")
		next := failed.recreate(t).start(t, "net1", "net2")
		server.wantReleases(t, before)
		next.stop(t)
		waitForLeases(t, 0)
	})
	t.Run("a release leaves by the lease's interface", func(t *testing.T) {
		p := n.newPod(t, "leased").start(t, "net1")
		waitForLeases(t, 1)
		p.ip(t, "route", "add", dhcpServerAddress, "dev", "eth0")
		p.stop(t)
		waitForLeases(t, 0)
	})
	t.Run("a release goes through the router, with no default route", func(t *testing.T) {
		const router = "10.7.0.254"
		p := n.newPod(t, "leased").start(t, "net1")
		waitForLeases(t, 1)
		// As with a relay, the server can then be reached only through another address.
		testenv.Run(t, "ip", "-netns", server.host, "address", "add", router, "dev", "lo")
		p.ip(t, "neighbour", "replace", dhcpServerAddress, "dev", "net1", "lladdr", "02:00:00:00:00:99")
		lease := p.lease(t)
		lease.Router = net.ParseIP(router)
		testenv.Must(t, dhcp.Leases().Replace(lease))
		p.stop(t)
		waitForLeases(t, 0)
	})
	for name, c := range map[string]struct{ provide, id string }{
		"a NAD's own ID":            {`{"option":"dhcp-client-identifier","value":"till-7"}`, "till-7"},
		"a NAD's ID from the pod's": {`{"option":"61","fromArg":"K8S_POD_NAMESPACE"}`, "default"},
	} {
		t.Run(name+" wins and is released", func(t *testing.T) {
			n.applyNAD(t, "named",
				`"type":"bridge","bridge":"br-leased","ipam":{"type":"dhcp","provide":[`+c.provide+`]}`)
			p := n.newPod(t, "named").start(t, "net1")
			waitForLeases(t, 1)
			testenv.WantText(t, testenv.ReadFile(t, server.dir+"/leases"), " "+net.HardwareAddr(c.id).String()+"\n")
			p.stop(t)
			waitForLeases(t, 0)
		})
	}
}

func testDHCP(t *testing.T, n *node) {
	server, service := startDHCPServer(t, "100"), activateDHCP(t)
	n.newPod(t, "red").start(t, "net1").stop(t)
	if service.pid.Load() != 0 {
		t.Fatal("a pod without DHCP started the daemon")
	}

	p := n.newPod(t, "leased").start(t, "net1")
	address := p.address(t, "net1")
	t.Run("renewed after a crash", func(t *testing.T) {
		service.signal(t, service.upstreamPID(t), unix.SIGKILL)
		server.waitForRenewal(t, address)
		waitForLog(t, "the lease of "+address+" on net1 is being renewed again", p.journalField())
	})
	t.Run("renewed after a restart", func(t *testing.T) {
		service.signal(t, int(service.pid.Load()), unix.SIGTERM)
		server.waitForRenewal(t, address)
		p.wantReachable(t, "net1", dhcpServerAddress)
	})
	t.Run("socket outlives the upstream daemon", func(t *testing.T) {
		service.signal(t, service.upstreamPID(t), unix.SIGTERM)
		n.newPod(t, "leased").start(t, "net1").stop(t)
	})
	t.Run("renewed after the server's absence", func(t *testing.T) {
		shortenDHCPTimeout(t)
		service.signal(t, int(service.pid.Load()), unix.SIGTERM)
		server.waitForRenewal(t, address)
		server.dnsmasq.Stop()
		waitForLog(t, "the lease of "+address+" on net1 is not being renewed", p.journalField())
		server.start(t, "100")
		server.waitForRenewal(t, address)
		p.wantReachable(t, "net1", dhcpServerAddress)
	})
	server.dnsmasq.Stop()
	service.signal(t, int(service.pid.Load()), unix.SIGKILL)
	server.start(t, "200")
	t.Run("lost address is reported", func(t *testing.T) {
		waitForLog(t, "the lease of "+address+" on net1 is lost", p.journalField(), "PRIORITY=3")
		testenv.WantText(t, p.lease(t).Problem, "delete the pod")
	})
	t.Run("nothing stays resident", func(t *testing.T) {
		p.stop(t)
		testenv.WaitUntil(t, "the service ends", func() bool { return service.pid.Load() == 0 })
		n.newPod(t, "leased").start(t, "net1").stop(t)
	})
}

//go:build linux

package netns

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/selftest"
	"github.com/netlayer/netlayer/internal/testenv"
)

func wantResults(t *testing.T, report selftest.Report, want map[string]string) {
	t.Helper()
	if len(report.Networks) != len(want) {
		t.Errorf("got %d results, want %d", len(report.Networks), len(want))
	}
	for _, result := range report.Networks {
		outcome, detail, _ := strings.Cut(want[result.Network], ": ")
		if string(result.Outcome) != outcome || !strings.Contains(result.Detail, detail) {
			t.Errorf("got %+v, want %s", result, want[result.Network])
		}
	}
}

// selftestLeases are the addresses that host-local holds for selftest.
func selftestLeases() (found []string) {
	paths, _ := filepath.Glob("/var/lib/cni/networks/*/*")
	for _, path := range paths {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), "selftest") {
			found = append(found, path)
		}
	}
	return found
}

func testSelftest(t *testing.T, n *node, files layer) {
	n.bootReady(t, files)
	router, camera := addHostLink(t, "lan0", "10.2.0.1/24"), addHostLink(t, "nic0", "10.3.0.1/24")
	testenv.Run(t, "ip", "-netns", router, "address", "add", "fd00:2::1/64", "dev", "port", "nodad")
	ip(t, "link property add dev lan0 altname alias0")
	server := startDHCPServer(t, "100")
	activateDHCP(t)
	want := map[string]string{
		"default/lan": "passed: gateway 10.2.0.1 answered",
		"default/pinned": "passed: attached without its static address; gateway 10.2.0.1 answered; " +
			"gateway fd00:2::1 answered",
		"plant/routed":    "passed: gateway 10.1.0.1 answered; gateway fd00:1::1 answered",
		"default/single":  "passed: attached 10.4.0.9; no gateway to probe",
		"default/leased":  "passed: a DHCP server answered",
		"default/whole":   "passed: gateway 10.3.0.1 answered",
		"default/plain":   "passed: attached; no gateway to probe",
		"default/greedy":  "skipped: alias0 also carries network default/",
		"default/foreign": "skipped: plugin acme-cni may need a real pod",
	}
	one := func(t *testing.T, status int, network, timeout, result string) selftest.Result {
		t.Helper()
		report := runNodeJSON[selftest.Report](t, status, "selftest", "--network", network, "--timeout", timeout)
		wantResults(t, report, map[string]string{"default/" + network: result})
		return report.Networks[0]
	}

	t.Run("passes and leaves nothing", func(t *testing.T) {
		wantResults(t, runNodeJSON[selftest.Report](t, 0, "selftest"), want)
		testenv.WantText(t, testenv.Run(t, "ip", "link", "show", "nic0"), ",UP")
		if ports := testenv.Run(t, "ip", "link", "show", "master", "br-routed"); ports != "" ||
			selftestLeases() != nil {
			t.Errorf("left: %s %v", ports, selftestLeases())
		}
		testenv.WaitUntil(t, "the DHCP lease is released", func() bool { return server.leases(t) == 0 })
		if log := testenv.ReadFile(t, server.dir+"/log"); strings.Contains(log, "camera") {
			t.Errorf("the pod's host name was used:\n%s", log)
		}
	})

	t.Run("disturbs no pod", func(t *testing.T) {
		p := n.newPod(t, "pinned,single,leased,whole").start(t, "net1", "net2", "net3", "net4")
		p.wantReachable(t, "net1", "10.2.0.1")
		before := p.links(t)
		want["default/single"], want["default/whole"] = "skipped: pods have all of its addresses",
			"skipped: a pod has nic0"
		wantResults(t, runNodeJSON[selftest.Report](t, 0, "selftest"), want)
		for name, after := range p.links(t) {
			if diff := cmp.Diff(before[name].ips(), after.ips()); diff != "" {
				t.Errorf("%s changed:\n%s", name, diff)
			}
		}
		testenv.WantText(t, testenv.Run(t, "ip", "-netns", router, "neighbour", "show", "10.2.0.50"),
			"02:00:00:00:00:50")
		testenv.WantText(t, testenv.ReadFile(t, server.dir+"/leases"), p.address(t, "net3")+" camera")
		p.wantReachable(t, "net1", "10.2.0.1")
		p.wantReachable(t, "net4", "10.3.0.1")
		p.stop(t)
	})

	t.Run("leaves the node its device", func(t *testing.T) {
		ip(t, "address add 10.3.0.7/24 dev nic0")
		one(t, 0, "whole", "1m", "skipped: the node uses nic0")
		ip(t, "address delete 10.3.0.7/24 dev nic0")
	})

	t.Run("tells a silent network from a loose cable", func(t *testing.T) {
		testenv.Run(t, "ip", "-netns", router, "address", "flush", "dev", "port")
		if result := one(t, 1, "lan", "300ms", "failed: gateway 10.2.0.1: does not answer"); result.Unplugged {
			t.Errorf("got %+v", result)
		}
		server.dnsmasq.Stop()
		one(t, 1, "leased", "1s", "failed: no DHCP server answered")
		testenv.Run(t, "ip", "-netns", camera, "link", "set", "port", "down")
		if result := one(t, 1, "whole", "300ms", "failed: check the cable"); !result.Unplugged {
			t.Errorf("got %+v", result)
		}
		testenv.Run(t, "ip", "link", "show", "nic0")
	})

	t.Run("frees its address after a signal", func(t *testing.T) {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			cmd := exec.Command(device.NodeBinary, "selftest", "--network", "lan")
			testenv.Must(t, cmd.Start())
			// libcni records the arguments. The UID is what keeps the DHCP client IDs of cloned devices apart.
			uid := fmt.Sprintf(`["K8S_POD_UID",%q]`,
				strings.TrimSpace(testenv.ReadFile(t, "/proc/sys/kernel/random/boot_id")))
			var record []byte
			testenv.WaitUntil(t, "selftest is attached", func() bool {
				results, _ := filepath.Glob(device.RunDir + "/selftest/results/lan-*")
				for _, path := range results {
					record, _ = os.ReadFile(path)
				}
				return json.Valid(record)
			})
			testenv.WantText(t, string(record), uid)
			testenv.Must(t, cmd.Process.Signal(signal))
			if err := cmd.Wait(); err == nil || (selftestLeases() != nil) != (signal == syscall.SIGKILL) {
				t.Fatalf("after %v: %v, with leases %v", signal, err, selftestLeases())
			}
		}
		testenv.Run(t, "ip", "-netns", router, "address", "add", "10.2.0.1/24", "dev", "port")
		one(t, 0, "lan", "1m", want["default/lan"])
		if left := selftestLeases(); left != nil {
			t.Errorf("left: %v", left)
		}
	})

	t.Run("reports denials", func(t *testing.T) { testDenials(t, n) })
	runNode(t, 2, "selftest", "--network", "nonesuch")
}

// There is no SELinux here, so the logs are written in auditd's form.
func testDenials(t *testing.T, n *node) {
	const log = "/var/log/audit/audit.log"
	n.mount(t, "log", "/var/log", "tmpfs", 0, "")
	n.mount(t, "fs", "/sys/fs", "tmpfs", 0, "")
	testenv.WriteFile(t, "/sys/fs/selinux/enforce", "1")
	run := func() string { return runNode(t, 0, "selftest", "--network", "plain") }
	denial := func(at time.Time, fields string) string {
		return fmt.Sprintf("type=AVC msg=audit(%d.000:1): avc:  denied  { read } for  pid=1 %s "+
			"tclass=file permissive=0\n", at.Unix(), fields)
	}
	earlier := time.Now().Add(-2 * time.Second)

	testenv.WriteFile(t, log, denial(time.Unix(1, 0), `comm="netlayer-old"`))
	testenv.WantText(t, run(), "auditd has logged nothing since boot")
	testenv.WriteFile(t, log, denial(earlier, `comm="httpd"`))
	testenv.WantText(t, run(), "SELinux denied nothing.")

	var synced syscall.Stat_t
	testenv.Must(t, syscall.Stat(device.SyncedPath, &synced))
	file := func(inode uint64) string {
		return fmt.Sprintf(`comm="systemd" name="synced" dev="tmpfs" ino=%d`, inode)
	}
	testenv.WriteFile(t, log+".1", denial(time.Unix(1, 0), `comm="netlayer-old"`)+denial(earlier, `comm="multus"`))
	testenv.WriteFile(t, log, denial(earlier, `comm="httpd"`)+denial(earlier, `comm="host-local"`)+
		denial(earlier, file(synced.Ino))+denial(earlier, file(synced.Ino*10))+
		denial(time.Now().Add(time.Hour), `comm="nft"`))
	text := run()
	testenv.WantText(t, text, "passed   default/plain: attached", "SELinux denials:",
		`comm="multus"`, `comm="host-local"`, file(synced.Ino), `comm="nft"`)
	if strings.Count(text, "avc:") != 4 {
		t.Errorf("unrelated denials:\n%s", text)
	}
}

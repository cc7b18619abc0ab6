//go:build linux

package vm

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

// machine is the qemu guest, reached over SSH as a device would be.
type machine struct {
	*suite.Shell
	site     *site
	emulator string
	// threads is "multi" or "single", for the emulated CPUs.
	threads string
	// qemu is nil while the power is off.
	qemu      *testenv.Daemon
	poweredOn time.Time
}

func newMachine(t *testing.T, s *site, emulator string) *machine {
	t.Helper()
	testenv.Tools(t, "ssh", "ssh-keygen")
	testenv.Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", s.path("key"))
	testenv.WriteFile(t, s.path("ssh_config"), fmt.Sprintf(sshConfig, s.path("key")))
	m := &machine{site: s, emulator: emulator, threads: "multi"}
	m.Shell = suite.NewShell(t, m.ssh(), "root@"+nodeAddress, timeout)
	t.Cleanup(m.cutPower)
	return m
}

// sshConfig takes any host key, as only the guest can answer on this segment. The newer key exchanges are slow
// to emulate.
const sshConfig = `IdentityFile %q
IdentitiesOnly yes
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel error
KexAlgorithms curve25519-sha256
`

func (m *machine) ssh() []string { return m.site.commandLine("ssh", "-F", m.site.path("ssh_config")) }

func (m *machine) authorizedKey(t *testing.T) string {
	t.Helper()
	return testenv.ReadFile(t, m.site.path("key.pub"))
}

// accelerator picks KVM only with hardware support: some hosts offer a /dev/kvm
// that interprets an ordinary kernel far more slowly than qemu does.
func (m *machine) accelerator(t *testing.T) []string {
	t.Helper()
	kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err == nil {
		defer kvm.Close()
		if regexp.MustCompile(`\b(vmx|svm)\b`).MatchString(testenv.ReadFile(t, "/proc/cpuinfo")) {
			return []string{"-accel", "kvm", "-cpu", "host"}
		}
	}
	return []string{"-accel", "tcg,thread=" + m.threads, "-cpu", "Westmere"}
}

// nic is a card in a PCI slot, which udev names ensSLOT.
func nic(netdev string, slot int) []string {
	return []string{
		"-device",
		fmt.Sprintf("virtio-net-pci,netdev=%s,addr=%x,mac=52:54:00:00:00:%02x,romfile=", netdev, slot, slot-2),
	}
}

func tapCard(segment string, slot int) []string {
	return append(nic(segment, slot), "-netdev", fmt.Sprintf("tap,id=%s,ifname=%[1]s,script=no,downscript=no", segment))
}

// segmentCards follow the management card, as ens4 to ens7.
func segmentCards() []string {
	return slices.Concat(tapCard("lan", 4), tapCard("aux", 5), tapCard("spare", 6), tapCard("office", 7))
}

// powerOn starts qemu with the management card in slot 3, and the given disk and further hardware.
func (m *machine) powerOn(t *testing.T, hardware []string) {
	t.Helper()
	args := append(m.accelerator(t), "-smp", "2", "-m", "3072", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-no-reboot", "-qmp", "unix:"+m.site.path("qmp")+",server=on,wait=off",
		"-device", "virtio-rng-pci,addr=1e")
	m.poweredOn = time.Now()
	qemu := m.site.command(m.emulator, slices.Concat(args, tapCard("management", 3), hardware)...)
	m.qemu = testenv.StartSharedDaemon(t, qemu, m.site.path("console.log"))
}

// setLink pulls the cable of a card, or plugs it in.
func (m *machine) setLink(t *testing.T, netdev string, up bool) {
	t.Helper()
	monitor, err := net.Dial("unix", m.site.path("qmp"))
	testenv.Must(t, err)
	defer monitor.Close()
	testenv.Must(t, monitor.SetDeadline(time.Now().Add(timeout)))
	_, err = fmt.Fprintf(monitor, `{"execute": "qmp_capabilities"}
		{"execute": "set_link", "arguments": {"name": %q, "up": %t}, "id": "link"}`, netdev, up)
	testenv.Must(t, err)
	var answer struct {
		ID    string
		Error struct{ Desc string }
	}
	for answers := json.NewDecoder(monitor); answer.ID == ""; {
		testenv.Must(t, answers.Decode(&answer))
		if answer.Error.Desc != "" {
			t.Fatalf("qemu says: %s", answer.Error.Desc)
		}
	}
}

func (m *machine) cutPower() {
	m.qemu.Stop()
	m.Disconnect()
	m.qemu = nil
}

// shutDown powers off cleanly, with whatever pods it has still running.
func (m *machine) shutDown(t *testing.T) {
	t.Helper()
	if m.qemu == nil {
		return
	}
	// In any other job mode a unit's start cancels the shutdown, so one is always tried, as a timer might.
	const script = "systemctl start --no-block --job-mode=replace-irreversibly poweroff.target; " +
		"systemctl start --no-block kubelet.service"
	// The answer may never come.
	go func() { _, _ = m.Try(script) }()
	start := time.Now()
	select {
	case <-m.qemu.Exited():
		t.Logf("the power is off after %s", time.Since(start).Round(time.Second))
	case <-time.After(timeout):
		t.Fatal("the shutdown hangs")
	}
	m.cutPower()
}

func (m *machine) logIn(t *testing.T) {
	t.Helper()
	waitFor(t, "SSH answers", func() error {
		m.qemu.WantRunning(t)
		// ssh itself would wait ever longer between its tries.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		conn, err := m.site.dial(ctx, "tcp4", nodeAddress+":22")
		if err != nil {
			return err
		}
		_ = conn.Close()
		_, err = m.Try("true")
		return err
	})
}

// logFailure logs the console and the journal of a failed test. With NETLAYER_VM_HOLD
// it then leaves the device up, to be looked at.
func (m *machine) logFailure(t *testing.T) {
	t.Helper()
	if !t.Failed() || m.qemu == nil {
		return
	}
	t.Logf("console:\n%s", m.qemu.Tail())
	m.LogState(t)
	if os.Getenv("NETLAYER_VM_HOLD") != "" {
		fmt.Printf("The device is held until you interrupt the test:\n%s root@%s\n",
			strings.Join(m.ssh(), " "), nodeAddress)
		<-m.qemu.Exited()
	}
}

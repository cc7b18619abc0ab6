//go:build linux

package vm

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/netlayer/netlayer/internal/testenv"
)

// machine is the qemu guest, reached over SSH as a device would be.
type machine struct {
	site     *site
	key      ssh.Signer
	emulator string
	// qemu and client are nil while the power is off.
	qemu      *testenv.Daemon
	client    *ssh.Client
	poweredOn time.Time
}

func newMachine(t *testing.T, s *site, emulator string) *machine {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	testenv.Must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(s.path("key"), pem.EncodeToMemory(block), 0o600))
	m := &machine{site: s, emulator: emulator}
	m.key, err = ssh.NewSignerFromKey(private)
	testenv.Must(t, err)
	t.Cleanup(m.cutPower)
	return m
}

func (m *machine) authorizedKey() string { return string(ssh.MarshalAuthorizedKey(m.key.PublicKey())) }

// accelerator picks KVM only with hardware support: some hosts offer a /dev/kvm
// that interprets an ordinary kernel far more slowly than qemu does.
func accelerator(t *testing.T) []string {
	t.Helper()
	kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err == nil {
		defer kvm.Close()
		if regexp.MustCompile(`\b(vmx|svm)\b`).MatchString(testenv.ReadFile(t, "/proc/cpuinfo")) {
			return []string{"-accel", "kvm", "-cpu", "host"}
		}
	}
	return []string{"-accel", "tcg,thread=multi", "-cpu", "Westmere"}
}

// nic is a card in a PCI slot, which udev names ensSLOT.
func nic(netdev string, slot int) []string {
	return []string{
		"-device",
		fmt.Sprintf("virtio-net-pci,netdev=%s,addr=%x,mac=52:54:00:00:00:%02x,romfile=", netdev, slot, slot-2),
	}
}

// powerOn starts qemu with the given disk and further hardware. The management
// card is ens3, followed by lan, aux, spare and office.
func (m *machine) powerOn(t *testing.T, hardware []string) {
	t.Helper()
	args := append(accelerator(t), "-smp", "2", "-m", "3072", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-no-reboot",
		"-device", "virtio-rng-pci,addr=1e")
	for i, segment := range []string{"management", "lan", "aux", "spare", "office"} {
		args = append(args, "-netdev", fmt.Sprintf("tap,id=%s,ifname=%[1]s,script=no,downscript=no", segment))
		args = append(args, nic(segment, 3+i)...)
	}
	m.poweredOn = time.Now()
	qemu := m.site.command(m.emulator, append(args, hardware...)...)
	m.qemu = testenv.StartSharedDaemon(t, qemu, m.site.path("console.log"))
}

func (m *machine) cutPower() {
	m.qemu.Stop()
	if m.client != nil {
		_ = m.client.Close()
	}
	m.qemu, m.client = nil, nil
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
	client := m.client
	go func() { _, _ = runSSH(client, script, "") }()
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
	// Only the guest can answer on this segment, and a user's disk has its own host key.
	config := &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(m.key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	}
	waitFor(t, "SSH answers", func() error {
		m.qemu.WantRunning(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		conn, err := m.site.dial(ctx, "tcp4", nodeAddress+":22")
		if err != nil {
			return err
		}
		defer time.AfterFunc(timeout/4, func() { _ = conn.Close() }).Stop()
		session, channels, requests, err := ssh.NewClientConn(conn, nodeAddress, config)
		if err == nil {
			m.client = ssh.NewClient(session, channels, requests)
		}
		return err
	})
}

func runSSH(client *ssh.Client, script, input string) (string, error) {
	defer time.AfterFunc(timeout, func() { _ = client.Close() }).Stop()
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	var stdout, stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = bytes.NewBufferString(input), &stdout, &stderr
	if err := session.Run("set -e\n" + script); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", script, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// try runs a shell script on the device.
func (m *machine) try(script string) (string, error) { return runSSH(m.client, script, "") }

// sh runs a script that must succeed.
func (m *machine) sh(t *testing.T, script string) string {
	t.Helper()
	return m.shWithInput(t, script, "")
}

// shWithInput is sh with standard input.
func (m *machine) shWithInput(t *testing.T, script, input string) string {
	t.Helper()
	out, err := runSSH(m.client, script, input)
	testenv.Must(t, err)
	return out
}

// waitForScript repeats a script until it succeeds.
func (m *machine) waitForScript(t *testing.T, what, script string) (out string) {
	t.Helper()
	waitFor(t, what, func() (err error) {
		m.qemu.WantRunning(t)
		out, err = m.try(script)
		return err
	})
	return out
}

// logFailure logs the console and the journal of a failed test. With NETLAYER_VM_HOLD
// it then leaves the device up, to be looked at.
func (m *machine) logFailure(t *testing.T) {
	t.Helper()
	if !t.Failed() || m.qemu == nil {
		return
	}
	t.Logf("console:\n%s", m.qemu.Tail())
	if m.client != nil {
		out, err := m.try(`set +e; exec 2>&1; systemctl --failed; ip -br address; netlayer-node status
			journalctl -b -o short-monotonic | grep -E " netlayer[a-z-]*\[|: netlayer-" | tail -n 40 | cut -c -400
			journalctl -b -o short-monotonic -n 30 | cut -c -400`)
		t.Logf("device (%v):\n%s", err, out)
	}
	if os.Getenv("NETLAYER_VM_HOLD") != "" {
		fmt.Printf("The device is held until you interrupt the test:\n%s\n",
			m.site.command("ssh", "-i", m.site.path("key"), "-oStrictHostKeyChecking=no",
				"-oUserKnownHostsFile=/dev/null", "root@"+nodeAddress))
		<-m.qemu.Exited()
	}
}

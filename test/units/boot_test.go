//go:build linux

package units

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv/machine"
)

// TestSoftReboot does to the unit what systemd 254 and later do: it is stopped and started with sysinit.target.
func TestSoftReboot(t *testing.T) {
	const spec = `name = "site"
base = "registry.example.com/os:1"
network = [{ name = "spare", type = "host-device", device = "eno2" }]
`
	machine.Run(t, []string{spec}, func(m *machine.Machine) {
		m.Boot(0)
		m.Plug("eno2", "02:00:00:00:00:02", "site")
		m.Plug("net0", "02:00:00:00:00:03", "office")
		m.Sh(`ip link set net0 alias office; ip netns add pod
			echo '{"cniVersion":"1.0.0","name":"spare","type":"host-device","device":"eno2"}' |
				CNI_COMMAND=ADD CNI_CONTAINERID=c CNI_NETNS=/run/netns/pod CNI_IFNAME=net1 CNI_PATH=/none \
				/usr/libexec/netlayer/ipam/host-device
			touch /run/netlayer/synced`)

		m.Systemctl("start sysinit.target")
		if out := m.Systemctl("start netlayer-boot.service"); !m.Succeeds("test -e /run/netlayer/synced") {
			t.Fatalf("on a running system, the unit drops the pods' state: %s", out)
		}

		// As the kernel and then udev do with a real card when its namespace ends.
		m.Sh("ip -n pod link set net1 netns 1; ip link property add dev net1 altname eno2")
		m.Systemctl("stop sysinit.target netlayer-boot.service")
		out := m.Systemctl("start netlayer-boot.service sysinit.target")
		if !strings.Contains(out, "soft reboot") || m.Succeeds("test -e /run/netlayer/synced") {
			t.Errorf("the pods' state outlives a soft reboot: %s", out)
		}
		m.Sh("test -e /sys/class/net/eno2; test -e /sys/class/net/net0")
	})
}

//go:build linux

package units

import (
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

// TestEmbeddingUnits has systemd start and stop the platforms' units, in which true stands in for the platform.
func TestEmbeddingUnits(t *testing.T) {
	const header = "name = 'site'\nbase = 'registry.example.com/os:1'\n"
	machine.Run(t, []string{header + "platform = 'k3s'\n"}, func(m *machine.Machine) {
		m.Boot(0)
		m.Sh("mount -t tmpfs tmpfs /opt; mount -t tmpfs tmpfs /var/lib; rm -rf /etc/cni")
		const ours = "/etc/cni/net.d/00-00-netlayer.conflist"
		// The unit's mounts are in systemd's namespace, so it looks for itself.
		restart := func(flags string) string {
			testenv.WriteFile(t, machine.UnitDir+"/k3s.service", "[Service]\nType=oneshot\nRemainAfterExit=yes\n"+
				"Environment=K3S_DATA_DIR=/data K3S_TOKEN=secret\n"+
				"ExecStartPost=sh -c 'test -e "+ours+" && echo hooked || echo absent'\n"+
				"ExecStart=/bin/true \\\n    server \\\n\t"+flags+" \\\n\n")
			return m.Systemctl("restart k3s")
		}
		if out := restart("'--token' 'secret'"); out != "absent" || m.Succeeds("test -e /etc/cni -o -e /opt/cni") {
			t.Errorf("the first start of a server with flannel touches containerd's own directories: %s", out)
		}
		testenv.WantText(t, restart("'--flannel-backend' 'none'"), "hooked")
		testenv.WantText(t, m.Sh("cat /run/netlayer/start.json"), "K3S_DATA_DIR in the environment of k3s.service")
		if m.Succeeds("grep secret /run/netlayer/start.json") {
			t.Error("the token is on record")
		}

		testenv.WriteFile(t, machine.UnitDir+"/look.service",
			"[Service]\nType=oneshot\nExecStart=find /etc/cni/net.d /opt/cni/bin -mindepth 1\n")
		m.Systemctl("stop k3s")
		testenv.WantText(t, m.Systemctl("start look"), ours, "/opt/cni/bin/netlayer")
		// Every ordinary service conflicts with this target.
		testenv.WriteFile(t, machine.UnitDir+"/shutdown.target", "[Unit]\nDefaultDependencies=no\n")
		m.Systemctl("start shutdown.target")
		if left := m.Systemctl("start look"); left != "" {
			t.Errorf("a shutdown leaves %s", left)
		}
	})
}

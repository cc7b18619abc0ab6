//go:build linux

package vm

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// testBridgeMappings has Open vSwitch run only for its own boots, as it slows each.
func testBridgeMappings(t *testing.T, n *node) {
	const (
		theirs    = "physnet:breth0"
		both      = theirs + ",tenantblue:breth0"
		overwrite = "ovs-vsctl set open . external_ids:ovn-bridge-mappings=" + theirs
		mappings  = "ovs-vsctl get open . external_ids:ovn-bridge-mappings | xargs"
	)
	n.ensureImage(t, plain)
	n.Sh(t, "systemctl enable --now openvswitch-switch.service; ovs-vsctl add-br breth0; "+overwrite)

	n.ensureImage(t, localnet)
	n.WaitForScript(t, "containerd runs", "systemctl is-active containerd.service")
	// The journal shows that the unit wrote them, not its timer, and when.
	journal := n.Sh(t, "journalctl -b -o cat -u netlayer-ovn.service -u containerd.service")
	beforeRuntime, _, _ := strings.Cut(journal, "Starting containerd.service")
	testenv.WantText(t, beforeRuntime, `"`+both+`"`)

	// OVN-Kubernetes may write what it read before our change.
	n.Sh(t, overwrite)
	n.WaitForScript(t, "the timer has restored the mapping", mappings+" | grep -x "+both)

	n.ensureImage(t, plain)
	n.Sh(t, "systemctl start openvswitch-switch.service")
	if got := strings.TrimSpace(n.Sh(t, mappings)); got != theirs {
		t.Errorf("with the layer gone, the mappings are %q", got)
	}
	if keys := n.Sh(t, "ovs-vsctl get open . external_ids"); strings.Contains(keys, "netlayer") {
		t.Errorf("a key of the layer is left: %s", keys)
	}
	n.Sh(t, "systemctl disable --now openvswitch-switch.service")
}

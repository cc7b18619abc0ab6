//go:build linux

package vm

import (
	"regexp"
	"strings"
	"testing"
)

// bondPorts has the interface of each port. Its cable has the port's name.
var bondPorts = map[string]string{"left": "enp0s10", "right": "enp0s11"}

func (n *node) pingThroughBond(t *testing.T) string {
	t.Helper()
	return ping(n.LinkTo(t, "bonded", "default/pair-bridge"), "10.43.0.1") +
		ping(n.LinkTo(t, "bonded", "default/pair-macvlan"), "10.5.0.1")
}

// wantPortFault wants status to pass, and to warn of that port alone.
func (n *node) wantPortFault(t *testing.T, port string) {
	t.Helper()
	status := n.Sh(t, "netlayer-node status")
	faults := regexp.MustCompile(`(?m)^.*\[bond-port-down\]$`).FindAllString(status, -1)
	if len(faults) != 1 || !strings.Contains(faults[0], "port "+port+":") {
		t.Fatalf("status does not name just the port %s:\n%s", port, status)
	}
	t.Log(faults[0])
}

// testBondFailover pulls the cable of the active port, and then that of the other.
func testBondFailover(t *testing.T, n *node) {
	const active = "/sys/class/net/pair/bonding/active_slave"
	n.ensureTelco(t)
	n.ensureTelcoPods(t, "bonded")
	pings := n.pingThroughBond(t)
	n.Sh(t, pings)
	order := []string{"left", "right"}
	if n.Sh(t, "cat "+active) != bondPorts["left"]+"\n" {
		order = []string{"right", "left"}
	}
	for i, port := range order {
		other := order[1-i]
		n.setLink(t, port, false)
		n.WaitForScript(t, other+" has taken over", "grep -x "+bondPorts[other]+" "+active)
		n.Sh(t, pings)
		n.wantPortFault(t, port)
		n.setLink(t, port, true)
		n.WaitForScript(t, port+" is back", "grep -x up /sys/class/net/"+bondPorts[port]+"/bonding_slave/mii_status")
	}
	if status := n.Sh(t, "netlayer-node status"); strings.Contains(status, "[bond-port-down]") {
		t.Errorf("with both cables in, status says:\n%s", status)
	}
}

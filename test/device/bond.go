package device

import (
	"encoding/json"
	"fmt"
	"testing"

	"al.essio.dev/pkg/shellescape"

	baked "github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// withPortDown runs a script. The uplinks' refresh may bring the port up meanwhile, and then it has shown nothing.
const withPortDown = `port=%s; trap 'ip link set dev "$port" up' EXIT
	for try in 1 2 3; do
		ip link set dev "$port" down
		%s
		if test -z "$(ip link show dev "$port" up)"; then exit; fi
	done
	echo "traffic passes only once $port is back" >&2; exit 1`

// failOver takes each port of a bond down in turn, and so shows that the switch gives the others the same VLANs.
// reach has the scripts that must pass meanwhile, by network.
func (s *Suite) failOver(t *testing.T, bond baked.Uplink, reach map[string][]string) {
	var ports []struct{ IfName, OperState string }
	testenv.Must(t, json.Unmarshal([]byte(s.Sh(t, "ip -j link show master "+shellescape.Quote(bond.Name))), &ports))
	if len(ports) != len(bond.Bond.Ports) {
		t.Fatalf("the bond has the ports %v, and should have one for each of %v", ports, bond.Bond.Ports)
	}
	for _, port := range ports {
		if port.OperState != "UP" {
			t.Fatalf("the port %s is %s", port.IfName, port.OperState)
		}
	}
	var script string
	for _, network := range bond.Networks {
		for _, line := range reach[network] {
			script += line + "\n"
		}
	}
	switch {
	case !s.Disrupt:
		t.Skip("its ports are up, and failing over needs -disrupt")
	case len(ports) < 2 || script == "":
		t.Skip("its ports are up, and failing over needs two, and a network with a gateway")
	}
	for _, port := range ports {
		name := shellescape.Quote(port.IfName)
		s.Sh(t, fmt.Sprintf(withPortDown, name, script))
		t.Logf("with %s down, the gateways answer", port.IfName)
		s.WaitForScript(t, port.IfName+" is back", "grep -x up /sys/class/net/"+name+"/bonding_slave/mii_status")
	}
}

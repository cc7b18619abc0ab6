package host

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestAStartingPodIsNoUnpluggedUplink(t *testing.T) {
	testenv.Root(t)
	testenv.Tools(t, "ip")
	node := testenv.Value(ns.TempNetNS())
	defer node.Close()
	for port, want := range map[string]InterfaceState{"veth9bfc407f": InterfaceUp, "uplink0": InterfaceUnplugged} {
		var got InterfaceState
		testenv.Must(t, node.Do(func(ns.NetNS) error {
			// The far end stays down.
			out, err := exec.Command("sh", "-ec", `ip link add br0 type bridge
				ip link add $0 master br0 up type veth peer name far`, port).CombinedOutput()
			if err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			got = bridge("br0").State
			return exec.Command("sh", "-ec", "ip link del br0; ip link del far").Run()
		}))
		if got != want {
			t.Errorf("with no carrier on %s, the bridge is %s, want %s", port, got, want)
		}
	}
}

package dhcp

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/skel"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestWhichDaemon(t *testing.T) {
	for keys, wantOurs := range map[string]bool{
		``: true,
		`,"daemonSocketPath":"/run/cni/dhcp.sock"`: true,
		`,"daemonSocketPath":"/run/site.sock"`:     false,
		`,"DaemonSocketPath":"/run/site.sock"`:     false,
	} {
		config := `{"name":"lan","mtu":1400,"ipam":{"type":"dhcp","priority":5` + keys + `}}`
		lease, ours, err := newLease(&skel.CmdArgs{StdinData: []byte(config)})
		if err != nil || ours != wantOurs {
			t.Fatalf("%s: ours is %v, %v", config, ours, err)
		}
		want := `{"ipam":{"daemonSocketPath":"` + SocketPath + `","priority":5,"type":"dhcp"},"mtu":1400,"name":"lan"}`
		if ours && string(lease.Config) != want {
			t.Errorf("%s becomes %s", config, lease.Config)
		}
	}
}

func TestClientID(t *testing.T) {
	paths := deviceIDPaths
	t.Cleanup(func() { deviceIDPaths = paths })
	deviceIDPaths = []string{
		filepath.Join(testenv.WriteFiles(t, map[string]string{"id": "1\n"}), "id"), "absent", "absent",
	}
	const (
		web = "K8S_POD_NAMESPACE=shop;K8S_POD_NAME=web;K8S_POD_UID=7"
		// A release that changes this value gives every pod a new address.
		stable = "\x00netlayer-a1f3e49275724f0744e0"
	)
	for provide, want := range map[string]string{
		`{"option":"host-name","value":"web"}`:                   stable,
		`{"option":"61","fromArg":"ABSENT"}`:                     stable,
		`{"option":"dhcp-client-identifier","value":"own"}`:      "own",
		`{"Option":"61","value":"own","fromArg":"K8S_POD_NAME"}`: "web",
	} {
		config := `{"name":"lan","ipam":{"type":"dhcp","provide":[` + provide + `]}}`
		lease, _, err := newLease(&skel.CmdArgs{
			ContainerID: rand.Text(), IfName: "net1", Args: web, StdinData: []byte(config),
		})
		if err != nil || lease.ClientID != want {
			t.Errorf("%s gives %q, %v", provide, lease.ClientID, err)
		}
	}
}

func TestDHCPAsMainPlugin(t *testing.T) {
	if _, _, err := newLease(&skel.CmdArgs{StdinData: []byte(`{"type":"dhcp"}`)}); err == nil ||
		!strings.Contains(err.Error(), "IPAM plugin") {
		t.Errorf("got %v", err)
	}
}

func TestNetworksShareABreakerOnlyOnOneLink(t *testing.T) {
	seen := map[cni.Breaker]string{}
	for _, keys := range []string{
		`"type":"ovs","bridge":"a"`, `"type":"ovs","bridge":"b"`, `"type":"ovs","bridge":"b","vlan":2`,
		`"type":"macvlan","master":"a"`, `"type":"vlan","master":"a","vlanId":2`, `"type":"host-device","device":"a"`,
		`"type":"sriov","deviceID":"a"`, `"type":"sriov","deviceID":"b"`,
	} {
		breaker := Lease{Config: []byte(`{"name":"lan",` + keys + `}`)}.breaker()
		if other, taken := seen[breaker]; taken {
			t.Errorf("%s shares the breaker of %s", keys, other)
		}
		seen[breaker] = keys
		if (Lease{Config: []byte(`{"name":"lan","mtu":9000,` + keys + `}`)}).breaker() != breaker {
			t.Errorf("the MTU gives %s another breaker", keys)
		}
	}
}

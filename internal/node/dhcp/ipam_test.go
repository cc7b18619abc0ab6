package dhcp

import (
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/skel"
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

func TestDHCPAsMainPlugin(t *testing.T) {
	if _, _, err := newLease(&skel.CmdArgs{StdinData: []byte(`{"type":"dhcp"}`)}); err == nil || !strings.Contains(err.Error(), "IPAM plugin") {
		t.Errorf("got %v", err)
	}
}

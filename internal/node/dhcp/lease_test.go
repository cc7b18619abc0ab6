package dhcp

import (
	"net"
	"testing"

	types100 "github.com/containernetworking/cni/pkg/types/100"
)

func TestOnlyAServerBehindARelayIsReachedThroughTheRouter(t *testing.T) {
	router := net.ParseIP("192.0.2.1")
	granted := &types100.IPConfig{
		Address: net.IPNet{IP: net.ParseIP("192.0.2.50"), Mask: net.CIDRMask(24, 32)}, Gateway: router,
	}
	for server, want := range map[string]net.IP{"192.0.2.2": nil, "198.51.100.2": router} {
		if got := routerTo(net.ParseIP(server), granted); !got.Equal(want) {
			t.Errorf("%s is reached through %v, want %v", server, got, want)
		}
	}
}

package cniconf

import (
	"fmt"
	"testing"
)

func TestBridgeAddresses(t *testing.T) {
	for ipam, want := range map[string]string{
		`"type":"dhcp"`:                                                     "[]",
		`"subnet":"10.1.0.0/24"`:                                            "[10.1.0.1/24]",
		`"subnet":"10.1.0.0/24","gateway":"10.1.0.9"`:                       "[10.1.0.9/24]",
		`"subnet":"255.255.255.255/32"`:                                     "[]",
		`"range":"10.1.0.70-10.1.0.80/26"`:                                  "[10.1.0.65/26]",
		`"ranges":[[{"subnet":"2001:db8::/64"}],[{}]]`:                      "[2001:db8::1/64]",
		`"addresses":[{"address":"10.1.0.7/24"},{"address":"10.1.0.8/24"}]`: "[10.1.0.1/24]",
	} {
		plugin := ParseInput("bridge", []byte(`{"ipam":{`+ipam+`}}`))
		if got := fmt.Sprint(plugin.IPAM.BridgeAddresses()); got != want {
			t.Errorf("%s gives %s, want %s", ipam, got, want)
		}
	}
}

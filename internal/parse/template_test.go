package parse_test

import (
	"testing"

	"github.com/netlayer/netlayer/internal/parse"
)

func TestBlanksAreToldFromMistakes(t *testing.T) {
	for _, text := range []string{
		"CHANGEME_CIDR", "changeme", "REPLACE_ME", "_replaced_", "TODO", "your-subnet-here", "<subnet>",
		"10.<n>.0.0/24", "x.x.x.x/24", "192.168.X.0/24", "a.b.c.d/24", "xx:xx:xx:xx:xx:xx", "SUBNET",
		"SUBNET_CIDR", "[SUBNET]", "{subnet}", "[[ subnet ]]", "#{ subnet }#", "((subnet))", "%s", "%(subnet)s",
		"%SUBNET%", "@SUBNET@", "__SUBNET__", "...", "ref+vault://a/b",
	} {
		if !parse.HasBlank(text) {
			t.Errorf("%s is a blank", text)
		}
	}
	for _, text := range []string{
		"192.0.2.0/33", "192.0.2.0", "2001:DB8::/129", "fe80::1%eth0", "F3:00:5E:00:53:08", "BRIDGE", "VLAN_10",
		"my_lan", "enterprise-network-uplink", "1500", "",
	} {
		if parse.HasBlank(text) {
			t.Errorf("%s is no blank", text)
		}
	}
}

package cniconf_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestWhatAConfigNeeds(t *testing.T) {
	for _, test := range []struct{ config, binaries, modules, link, needsAPI string }{
		{`{"type":"cnv-bridge","bridge":"br0","master":"eth0"}`, "cnv-bridge", "bridge veth", "br0", ""},
		{`{"TYPE":"macvlan","Master":"eth0","ipam":{"type":"dhcp"}}`, "macvlan dhcp", "macvlan", "eth0", ""},
		{`{"type":"macvlan","master":"net1","linkInContainer":true}`, "macvlan", "macvlan", "", ""},
		{`{"type":"host-device","device":"eth1","linkInContainer":true}`, "host-device", "", "eth1", ""},
		{`{"type":"vlan","master":"eth0","plugins":[{"type":"tap"}]}`, "vlan", "8021q", "eth0", ""},
		{
			`{"plugins":[{"type":"ptp"},{"type":"bandwidth","ingressRate":1e6}]}`, "ptp bandwidth", "sch_tbf veth", "",
			"",
		},
		{`{"plugins":[{"type":"sriov"},{"type":"tuning"},{"type":"tuning"}]}`, "sriov tuning", "", "", ""},
		{
			`{"type":"acme","vlan":"a","mode":1,"master":"e","ipam":{"type":"whereabouts"}}`, "acme whereabouts", "",
			"e", "whereabouts",
		},
		{`{"plugins":[{"type":"ovn-k8s-cni-overlay"}]}`, cniconf.OVNOverlay, "", "", cniconf.OVNOverlay},
		{`{"plugins":[null,3]}`, "", "", "", ""},
		{`[]`, "", "", "", ""},
	} {
		config := testenv.Value(cniconf.Parse(test.config))
		got := []string{
			strings.Join(config.Binaries(), " "), strings.Join(config.Modules(), " "), config.Main().Link(),
			config.NeedsAPI(),
		}
		if want := []string{test.binaries, test.modules, test.link, test.needsAPI}; !slices.Equal(got, want) {
			t.Errorf("%s needs %q, want %q", test.config, got, want)
		}
	}
}

func TestANADLendsItsNameAndNeedsAConfig(t *testing.T) {
	nad := device.Object{Metadata: device.Metadata{Name: "lan"}}
	for _, nad.Spec.Config = range []string{"", `{"type":`} {
		if _, err := cniconf.ParseNAD(nad); err == nil {
			t.Errorf("the config %q was read", nad.Spec.Config)
		}
	}
	for text, want := range map[string]string{
		`{"type":"bridge","cniVersions":["0.4.0","1.1.0","1.0.0"]}`: "lan 1.1.0",
		`{"type":"bridge","name":"own","cniVersion":"0.3.1"}`:       "own 0.3.1",
	} {
		nad.Spec.Config = text
		if config := testenv.Value(cniconf.ParseNAD(nad)); config.Name+" "+config.CNIVersion != want {
			t.Errorf("%s gives %+v, want %s", text, config, want)
		}
	}
}

func TestABinaryIsItselfWhateverItsInputSays(t *testing.T) {
	plugin := cniconf.ParseInput("host-device", []byte(`{"type":"macvlan","linkInContainer":true,"device":"eth0"}`))
	if plugin.Type != "host-device" || plugin.LinkInContainer || plugin.Link() != "eth0" {
		t.Errorf("got %+v", plugin)
	}
}

// The guard stands in front of a plugin's own name, and finds its interface by its key.
func TestAGuardedPluginHasALinkKeyAndNoAlias(t *testing.T) {
	for _, name := range cniconf.Guarded() {
		if kind := cniconf.Lookup(name); kind.LinkKey == "" || len(kind.Aliases) > 0 {
			t.Errorf("the guard would miss %s: %+v", name, kind)
		}
	}
}

package findsite

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func stores() Image {
	template := devicedir.Template(site.Values{"vlan": "20"}, map[string]string{
		"shop/plain": `{}`, "shop/cameras": `{"vlan":${vlan}}`, "shop/pos": `{"address":"${till_ip}"}`,
	})
	forms := map[string]site.Form{"vlan": {Type: site.Number, Max: 4094}, "till_ip": {Type: site.Prefix}}
	for _, slot := range template.Slots() {
		slot.Form = forms[slot.Key]
	}
	return Image{Template: template, Table: &site.Table{Sites: []site.Site{
		{
			Name: "north", Values: site.Values{"vlan": "120", "till_ip": "192.0.2.5/24"},
			Devices: []site.Device{{Hostname: "edge-1"}, {Serial: "SN1"}},
		},
		{
			Name: "south", Values: site.Values{"till_ip": "198.51.100.5/24"},
			Devices: []site.Device{{Hostname: "edge-2", MAC: "00:00:5e:00:53:02"}},
		},
	}}}
}

func resolve(t *testing.T, image Image, id site.Identity, credential, file string) *host.SiteState {
	t.Helper()
	state, err := image.Resolve(id, host.SiteSource{Name: credentialName, Text: []byte(credential)},
		host.SiteSource{Name: "site.toml", Text: []byte(file)})
	testenv.Must(t, err)
	return state
}

func summary(s host.Site) string {
	parts := []string{s.Name + " by " + s.NamedBy}
	for _, value := range s.Values {
		parts = append(parts, fmt.Sprintf("%s=%s (%s)", value.Name, value.Text, value.From))
	}
	for _, waiting := range s.Waiting {
		parts = append(parts, waiting.Network+" waits")
	}
	return strings.Join(append(parts, s.Warnings...), "; ")
}

func TestValues(t *testing.T) {
	const north, south = "till_ip=192.0.2.5/24 (table); vlan=120 (table)", "till_ip=198.51.100.5/24 (table); "
	edge1 := site.Identity{Hostname: "edge-1.example.com"}
	for name, c := range map[string]struct {
		id                     site.Identity
		credential, file, want string
	}{
		"hostname": {edge1, "", "", "north by hostname edge-1; " + north},
		"two rows, one site": {site.Identity{Hostname: "edge-1", Serials: []string{"sn1"}}, "", "# none\n",
			"north by hostname edge-1; " + north},
		"MAC": {site.Identity{MACs: []string{"00:00:5e:00:53:02"}}, "", "",
			"south by mac 00:00:5e:00:53:02; " + south + "vlan=20 (default)"},
		"no row": {site.Identity{Hostname: "spare"}, "", "", " by ; vlan=20 (default); shop/pos waits"},
		"a name outranks two rows": {site.Identity{Hostname: "edge-2", Serials: []string{"SN1"}}, "", `site = " North"`,
			"north by site.toml:1; " + north},
		"the file outranks the credential": {edge1,
			"site = 'gone'\n[values]\nvlan = 7\ntill_ip = '203.0.113.1/24'", "site = 'south'\nvalues.vlan = '8'",
			"south by site.toml:1; till_ip=203.0.113.1/24 (credential netlayer.site:4); vlan=8 (site.toml:2)"},
		"as Windows saves it": {edge1, "", "\ufeffSite = \"south\"\r\n\r\n[Values]\r\nVLAN = 9\r\n",
			"south by site.toml:1; " + south + "vlan=9 (site.toml:4)"},
		"another spelling": {site.Identity{}, "", `values = { "Till IP" = "203.0.113.1/24" }`,
			" by ; till_ip=203.0.113.1/24 (site.toml:1); vlan=20 (default)"},
		"unknown names": {edge1, "", "vlan = 5\n[values]\nlater = [1.5]\n[future]\nkey = 1",
			"north by hostname edge-1; " + north +
				`; site.toml:1: the key "vlan" is ignored; a value belongs under [values]` +
				`; site.toml:3: this image uses no value "later", so it is ignored` +
				`; site.toml:4: this image knows no key "future", so it is ignored`},
	} {
		if s := resolve(t, stores(), c.id, c.credential, c.file).Site; summary(s) != c.want || s.Problem != nil {
			t.Errorf("%s: the problem is %v, and the site\n%s, want\n%s", name, s.Problem, summary(s), c.want)
		}
	}
}

func wantProblem(t *testing.T, state *host.SiteState, kind host.SiteProblemKind, parts ...string) {
	t.Helper()
	s := state.Site
	if s.Problem == nil || s.Problem.Kind != kind || len(s.Values) > 0 || s.Name != "" || s.InTable ||
		len(state.Setup.Networks) != 1 {
		t.Errorf("want only the problem %q, got %v and %s", parts, s.Problem, summary(s))
		return
	}
	testenv.WantText(t, s.Problem.Message+"; "+s.Problem.Cure, parts...)
}

func TestAProblemLeavesNoValues(t *testing.T) {
	edge1 := site.Identity{Hostname: "edge-1"}
	for file, want := range map[string]string{
		"site = north":                               "site.toml:1: this is not TOML",
		"\nsite =\n\n":                               "site.toml:2: this is not TOML",
		"\ufeff\r\n\r\nsite = 'north\r\n":            "site.toml:3: this is not TOML",
		"[values\nvlan = 1":                          "site.toml:1: this is not TOML",
		"site = 'a'\n\nsite = 'b'":                   "site.toml:3: this is not TOML",
		"\xff\xfes\x00i\x00":                         "UTF-16",
		"site = ''":                                  "site.toml:1: the site's name is empty",
		"site = ['north']":                           "site.toml:1: site must be a text",
		"\nvalues = 5":                               "site.toml:2: values must be a table",
		"[[values]]\nvlan = 5":                       "site.toml:1: values must be a table",
		"[values]\nsite = 'south'":                   "site.toml:2: the site is not named under [values]",
		"[values]\nvlan = 1.5":                       "site.toml:2: vlan must be",
		"[values]\nvlan = 1\nVLAN = 2":               "site.toml:3: vlan is set on line 2 too",
		"[values]\n\nvlan = 5000":                    `site.toml:3: vlan cannot be "5000"`,
		"[values]\nvlan = true":                      "site.toml:2: vlan cannot be",
		"[values]\nvlan = '1,\"x\":2'":               "site.toml:2: vlan cannot be",
		"[values]\ntill_ip = '192.0.2.5'":            "write an address with a prefix length",
		"[values]\ntill_ip = \"a\\nb\"":              "site.toml:2: till_ip holds a line break",
		"site = \"\\u001b[2J\"":                      "site.toml:1: site holds a line break or a control",
		"site = '" + strings.Repeat("n", 1025) + "'": "site.toml:1: site is longer than 1024 bytes",
	} {
		wantProblem(t, resolve(t, stores(), edge1, "", file), host.BadSiteFile, want, "netlayer-node apply")
	}
	for _, deep := range []string{strings.Repeat("a.", 600) + "a = 1", "a = " + strings.Repeat("{a.a =\n", 300)} {
		wantProblem(t, resolve(t, stores(), edge1, "", deep), host.BadSiteFile, "too many dots or braces")
	}
	wantProblem(t, resolve(t, stores(), edge1, "=", "site = 'north'"), host.BadSiteFile,
		"credential netlayer.site:1: ", "reboot")
	wantProblem(t, resolve(t, stores(), edge1, "", "\nsite = 'west'"), host.UnknownSite, `site.toml:2: `, `"west"`)
	wantProblem(t, resolve(t, stores(), site.Identity{Hostname: "edge-2", Serials: []string{"SN1"}}, "", ""),
		host.SeveralRows, "north by the serial SN1, and south by the hostname edge-2")
}

func TestWithNoTableAnyNameIsASite(t *testing.T) {
	image := Image{Template: devicedir.Template(nil, map[string]string{"shop/plain": "{}", "shop/pos-${site}": "{}"})}
	image.Template.Slots()[0].Type = site.ObjectName
	state := resolve(t, image, site.Identity{}, "", "site = 417")
	if got := summary(state.Site); got != "417 by site.toml:1; site=417 (site.toml:1)" || state.Site.InTable {
		t.Errorf("the site is %s", got)
	}
	wantProblem(t, resolve(t, image, site.Identity{}, "", "site = 'Main St'"), host.BadSiteFile, "site.toml:1: ")
}

func TestAFileCannotForceAnAddressOnAProtectedBridge(t *testing.T) {
	d := devicedir.New(t, platform.MicroShift, "", "")
	d.BootFleet(t, device.Description{Host: device.Host{Protected: device.Interfaces{Names: []string{"br-ex*"}}}},
		devicedir.Template(nil, map[string]string{
			"shop/plain": "{}",
			"shop/pos":   `{"type":"bridge","mtu":${mtu},"bridge":"${bridge}","isGateway":true,"forceAddress":true}`,
		}), nil)
	image := testenv.Value(ReadImage(d.Root))
	const file = "[values]\nmtu = 1500\nbridge = "
	wantProblem(t, resolve(t, image, site.Identity{}, "", file+"'br-ex'"), host.BadSiteFile,
		"site.toml:3: ", "shop/pos would replace the address of the protected bridge br-ex")
	if s := resolve(t, image, site.Identity{}, "", file+"'br-pos'").Site; s.Problem != nil || s.Waiting != nil {
		t.Errorf("got %v and %s", s.Problem, summary(s))
	}
}

func TestValuesThatDoNotFitTogether(t *testing.T) {
	template := devicedir.Template(site.Values{"uplink": "lan", "vlan": "7", "mtu": "1500", "name": "pos"},
		map[string]string{"shop/plain": "{}", "shop/${name}": "{}"})
	template.Names = []string{"mtu", "name", "uplink", "vlan"}
	template.Uplinks = map[string]site.Document{
		"lan": devicedir.Document(`{"mtu":${mtu}}`), "a-long-uplink": devicedir.Document(`{"if_in_use":"share"}`),
	}
	template.Bridges = map[string]site.Document{
		"br-a": devicedir.Document(`{"uplink":"${uplink}","vlan":${vlan}}`),
		"br-b": devicedir.Document(`{"uplink":"lan","vlan":8,"mtu":1500}`),
	}
	for values, want := range map[string]string{
		"uplink = 'wan'":                      `the bridge br-a is joined to the uplink "wan"; write one of`,
		"vlan = 8":                            "the bridge br-b and the bridge br-a both take lan.8",
		"mtu = 1400":                          "the bridge br-b has an MTU of 1500, above its uplink's 1400",
		"uplink = 'a-long-uplink'\nvlan = 99": "a-long-uplink.99, whose name is longer",
		"uplink = 'a-long-uplink'\nvlan = 0":  "which the node shares",
		"name = 'plain'":                      "two networks are named shop/plain",
	} {
		wantProblem(t, resolve(t, Image{Template: template}, site.Identity{}, "", "[values]\n"+values),
			host.BadSiteFile, "site.toml:2: ", want)
	}
	if s := resolve(t, Image{Template: template}, site.Identity{}, "", "values.vlan = 9").Site; s.Problem != nil {
		t.Error(s.Problem)
	}
}

func TestAnyDamageGivesAllValuesOrNone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = "[]{}=.,\"'\\#\n\r\x00\xff 1e"
	image := stores()
	for range 3000 {
		text := []byte("\ufeffsite = \"south\"\r\n[values]\nvlan = 8\ntill_ip = '203.0.113.1/24'\n")
		for range 1 + random.IntN(3) {
			text[random.IntN(len(text))] = alphabet[random.IntN(len(alphabet))]
		}
		s := resolve(t, image, site.Identity{Hostname: "edge-1"}, "", string(text)).Site
		if s.Problem == nil && len(s.Values) != 2 ||
			s.Problem != nil && (len(s.Values) != 0 || strings.ContainsFunc(s.Problem.Message, breaksText)) {
			t.Fatalf("%q gives %q and %s", text, s.Problem, summary(s))
		}
	}
}

func TestUnreadableFiles(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"large": strings.Repeat("#", maxFileSize+1), "directory/file": ""})
	testenv.Must(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	testenv.Must(t, os.Symlink("nothing", filepath.Join(dir, "link")))
	for name, want := range map[string]string{
		"large": "larger than 64 KiB", "directory": "not a regular file", "fifo": "not a regular file",
		"link": "no such file",
	} {
		source, _ := ReadFile(filepath.Join(dir, name), name)
		state := testenv.Value(stores().Resolve(site.Identity{Hostname: "edge-1"}, host.SiteSource{}, source))
		wantProblem(t, state, host.BadSiteFile, name+": cannot be read", want)
	}
	if source, found := ReadFile(filepath.Join(dir, "absent"), "absent"); found || source.Failure != "" {
		t.Errorf("a file that is not there gives %+v", source)
	}
}

func TestIdentity(t *testing.T) {
	root := testenv.WriteFiles(t, map[string]string{
		"sys/class/dmi/id/product_serial": " SN1 \n", "sys/class/dmi/id/board_serial": "\n",
		"sys/class/dmi/id/chassis_serial": "SN1\n", "sys/firmware/devicetree/base/serial-number": "10000000abcd\x00",
	})
	const lent = "00:00:5e:00:53:09"
	id := testenv.Value(Identify(root, site.Identity{MACs: []string{lent}}))
	if !slices.Equal(id.Serials, []string{"SN1", "10000000abcd"}) || !slices.Contains(id.MACs, lent) {
		t.Errorf("the identity is %+v", id)
	}

	attrs := func(encap string, present, permanent byte) netlink.LinkAttrs {
		a := netlink.LinkAttrs{EncapType: encap, HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, present}}
		if permanent != 0 {
			a.PermHWAddr = net.HardwareAddr{2, 0, 0, 0, 0, permanent}
		}
		return a
	}
	got := permanentMACs([]netlink.Link{
		&netlink.Device{LinkAttrs: attrs("loopback", 0, 0)}, &netlink.Device{LinkAttrs: attrs("ether", 1, 2)},
		&netlink.Device{LinkAttrs: attrs("ether", 3, 0)}, &netlink.Bridge{LinkAttrs: attrs("ether", 4, 0)},
	})
	if !slices.Equal(got, []string{"02:00:00:00:00:02", "02:00:00:00:00:03"}) {
		t.Errorf("the MACs are %q", got)
	}
}

package site_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device/site"
)

func TestFillMakesOnePassAndLeavesOtherNames(t *testing.T) {
	values := site.Values{"a": "${b}", "b": "2", "empty": ""}
	for text, want := range map[string]string{
		"${a}.${b}": "${b}.2", "${c}${b}": "${c}2", "${${b}}": "${2}", "$${b}": "$2", "${b": "${b", "${}": "${}",
		"x${empty}y": "xy", "${c ${b}": "${c 2",
	} {
		if got := values.Fill(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestWhatEachFormTakes(t *testing.T) {
	for _, c := range []struct {
		text      string
		form      site.Form
		good, bad string
	}{
		{"${v}", site.Form{Type: site.Number}, "0|-3|007", "|1.0|1,500|1e3|0x10|99999999999999999999"},
		{"${v}", site.Form{Type: site.Number, Max: 4094}, "0|4094", "-1|4095"},
		{"${v}", site.Form{Type: site.MTU}, "0|68|65535", "67|65536|jumbo"},
		{"${v}", site.Form{Type: site.Boolean}, "true|FALSE|Yes|no", "|1|on"},
		{"${v}", site.Form{Choices: []string{"l2", "l3"}}, "|l2", "L2|l4"},
		{"${v}", site.Form{Type: site.Address}, "|192.0.2.1|2001:db8::1", "192.0.2.1/24|192.0.2|192.0.2.01"},
		{"${v}", site.Form{Type: site.Range}, "192.0.2.0/24|fd00::1-fd00::9/64|", "192.0.2.0|::1-::9|x-::9/64"},
		{"${v}", site.Form{Type: site.AddressOrPrefix}, "192.0.2.1|192.0.2.8/30", "192.0.2.1-192.0.2.9|192.0.2"},
		{"${v}", site.Form{Type: site.Prefix}, "192.0.2.1/24|2001:db8::/64", "|192.0.2.1|192.0.2.1/33"},
		{"${v}", site.Form{Type: site.MAC}, "|00005E005301", "01:00:5e:00:53:01|00:00:00:00:00:00|00:00:5e"},
		{"${v}", site.Form{Type: site.LinkName}, "|eth0.4095|123456789012345", "a b|a/b|a:1|1234567890123456"},
		{"lan.${v}", site.Form{Type: site.LinkName}, "1|4094", "|0|4095|020|x|1.2"},
		{"${v}", site.Form{Type: site.ObjectName}, "a|a-1.b", "|A|-a|a_b|é"},
		{"${v}", site.Form{Type: site.Label}, "|A_1.b", "a b|a-|" + strings.Repeat("a", 64)},
	} {
		slot := site.Slot{Key: "key", Text: c.text, Names: []string{"v"}, Form: c.form}
		for values, fits := range map[string]bool{c.good: true, c.bad: false} {
			for value := range strings.SplitSeq(values, "|") {
				if err := slot.Check(site.Values{"v": value}); (err == nil) != fits {
					t.Errorf("%s as %+v with %q: %v", c.text, c.form, value, err)
				}
			}
		}
	}
}

func TestWhichRowsFitADevice(t *testing.T) {
	table := site.Table{Sites: []site.Site{
		{Name: "short", Devices: []site.Device{{Hostname: "edge-1"}}},
		{Name: "long", Devices: []site.Device{{Hostname: "edge.north.example.com"}}},
		{Name: "box", Devices: []site.Device{{}, {Hostname: "box", Serial: "SN-1", MAC: "00:00:5e:00:53:01"}}},
	}}
	for _, c := range []struct {
		id   site.Identity
		want []string
	}{
		{site.Identity{}, nil},
		{site.Identity{Hostname: "edge", Serials: []string{""}}, nil},
		{site.Identity{Hostname: "edge.south.example.com"}, nil},
		{site.Identity{Hostname: "EDGE-1.example.com"}, []string{"short hostname"}},
		{site.Identity{Hostname: "edge.north.example.com"}, []string{"long hostname"}},
		{site.Identity{Hostname: "box", Serials: []string{"other", "sn-1"}}, []string{"box serial"}},
		{site.Identity{Hostname: "edge-1", MACs: []string{"00:00:5e:00:53:01"}}, []string{"short hostname", "box mac"}},
	} {
		var got []string
		for _, match := range table.Matches(c.id) {
			got = append(got, match.Site.Name+" "+match.Column)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%+v: %s", c.id, diff)
		}
	}
}

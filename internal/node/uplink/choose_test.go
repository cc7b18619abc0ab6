package uplink

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
)

// These are the kinds of hardware that a namespace cannot have.
func TestChoiceOnOtherHardware(t *testing.T) {
	nic := func(name string, change func(*link)) *link {
		l := &link{
			index:      len(name),
			name:       name,
			kind:       "device",
			identities: names(name),
			wired:      true,
			carrier:    true,
			known:      true,
			managed:    true,
		}
		change(l)
		return l
	}
	automatic := profile{
		"connection.type":                 "802-3-ethernet",
		"connection.interface-name":       "eth1",
		"connection.autoconnect-priority": "-999",
		"connection.uuid":                 "a",
	}
	eth1 := nic("eth1", func(*link) {})
	modem := nic("wwan0", func(l *link) { l.wired, l.defaultRoutes = false, []defaultRoute{{Family: "IPv4"}} })
	for name, tc := range map[string]struct {
		node      node
		protected device.Interfaces
		want      string
	}{
		"no automatic profiles": {node: node{links: []*link{eth1}}},
		"udev may rename it": {
			node: node{links: []*link{nic("eth1", func(l *link) { l.renaming = true })}}, want: "no interface matches",
		},
		"virtual function": {
			node: node{links: []*link{nic("eth1", func(l *link) { l.isVF = true })}},
			want: "no interface matches but eth1, which is an SR-IOV virtual function",
		},
		"modem as a fallback": {
			node: node{links: []*link{eth1, modem}, profiles: []profile{automatic}}, want: "may be the way",
		},
		"modem as the way": {
			node: node{links: []*link{eth1, modem}, profiles: []profile{automatic}}, protected: names("wwan*"),
		},
		"Wi-Fi that joins late": {
			node: node{
				links:    []*link{nic("eth1", func(l *link) { l.wired = false })},
				profiles: []profile{{"connection.type": "802-11-wireless", "connection.id": "hall"}},
			},
			want: `"hall"`,
		},
		"port of a board's switch": {
			node: node{
				links:    []*link{nic("eth1", func(l *link) { l.kind = "dsa" })},
				profiles: []profile{{"connection.type": "802-3-ethernet", "connection.id": "wan"}},
			},
			want: `"wan"`,
		},
		"VLAN that is protected": {
			node: node{
				links: []*link{eth1, nic("vlan10", func(l *link) { l.kind, l.lower = "vlan", eth1.index })},
			},
			protected: names("vlan10"), want: "vlan10, which is protected",
		},
	} {
		u := device.Uplink{Name: "plant", Match: names("eth1")}
		c := planner{node: &tc.node, host: device.Host{Uplinks: []device.Uplink{u}, Protected: tc.protected}}.choose(u)
		if (c.nic != nil) != (tc.want == "") || !strings.Contains(c.problem.message, tc.want) {
			t.Errorf("%s: got %+v, want %q", name, c, tc.want)
		}
	}
}

func TestAPhysicalFunctionMatchesAloneBesideItsVFs(t *testing.T) {
	card := func(name string, isVF bool) *link {
		return &link{name: name, kind: "device", identities: names(name), isVF: isVF}
	}
	p := planner{node: &node{links: []*link{card("ens1v0", true), card("ens1", false), card("ens1v1", true)}}}
	if nic, problem := p.match(device.Uplink{Name: "radio", Match: names("ens1*")}); nic != p.links[1] {
		t.Errorf("got %+v and %+v", nic, problem)
	}
	if got := p.inventory(); got != "ens1 ()" {
		t.Errorf("the inventory is %q", got)
	}
}

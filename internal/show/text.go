package show

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/report"
)

// section is a heading with rows of cells.
type section struct {
	heading string
	rows    [][]string
}

func (s *section) add(cells ...string) { s.rows = append(s.rows, cells) }

func (s *section) String() string {
	if len(s.rows) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString(s.heading)
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range s.rows {
		for i, cell := range row {
			row[i] = report.Inert(cell)
		}
		fmt.Fprint(columns, "\n  "+strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A Builder takes any write.
	return out.String()
}

func (v *View) text() string {
	title, ending := "", ""
	switch s := v.source; {
	case v.site.Name != "":
		title = "Site " + v.site.Name
	case s.table != nil:
		title, ending = "A device with no row", v.howToPick()
	case s.fixed == nil && len(s.template.Names) > 0:
		title, ending = "A device with no site file", "There is no table of sites; try a value with --value NAME=VALUE."
	}
	if v.source.table != nil && !v.source.bakesTable {
		ending = join(" ", ending,
			"The image leaves the table out, so each device needs its site file (--format site-file).")
	}
	uplinks, bridges := v.linkSections()
	networks, waiting := v.networkSections()
	if len(networks.rows)+len(waiting.rows) == 0 {
		networks.add("none")
	}
	return join("\n\n", report.Inert(title), v.deviceSection().String(), v.valueSection().String(),
		v.kernelSection().String(), uplinks.String(), bridges.String(), v.poolSection().String(), networks.String(),
		waiting.String(), v.policySection().String(), report.Inert(ending)) + "\n"
}

func (v *View) deviceSection() *section {
	devices := &section{heading: "Devices"}
	for _, d := range v.site.Devices {
		devices.add(join(", ", labelled(site.HostnameColumn, d.Hostname), labelled(site.SerialColumn, d.Serial),
			labelled(site.MACColumn, d.MAC)))
	}
	return devices
}

func (v *View) valueSection() *section {
	s, values := &section{heading: "Values"}, v.values()
	for _, name := range v.source.template.Names {
		text, known := values[name]
		origin := "the default"
		switch {
		case !known:
			s.add(name, "-", "no value")
			continue
		case name == site.NameValue && v.site.Name != "":
			origin = "the site's name"
		case v.tried[name] != "":
			origin = "--value"
		case v.site.Values[name] != "":
			origin = "the table"
		case text == "":
			text = `""`
		}
		s.add(name, text, "from "+origin)
	}
	return s
}

func (v *View) linkSections() (uplinks, bridges *section) {
	uplinks, bridges = &section{heading: "Uplinks"}, &section{heading: "Bridges"}
	for _, u := range v.setup.Uplinks {
		uplinks.add(u.Name, join(", ", matchOf(u), bondOf(u), v.portOf(u.Name), numbered("MTU", u.MTU),
			numbered("VLAN", u.VLANs...), labelled("if_in_use", string(u.IfInUse))))
		for _, b := range u.Bridges {
			bridges.add(b.Name, join(", ", "on "+device.VLANLink(u.Name, b.VLAN), numbered("MTU", b.MTU)))
		}
	}
	v.addWaiting(uplinks, v.source.template.Uplinks, "its ports")
	v.addWaiting(bridges, v.source.template.Bridges, "its uplink")
	return uplinks, bridges
}

// addWaiting lists those that the template has and the section lacks. With all its values, one waits for its base.
func (v *View) addWaiting(s *section, written map[string]site.Document, base string) {
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if slices.ContainsFunc(s.rows, func(row []string) bool { return row[0] == name }) {
			continue
		}
		var missing []string
		for _, piece := range written[name] {
			if piece.Slot != nil {
				missing = append(missing, piece.Slot.Missing(v.values())...)
			}
		}
		if slices.Sort(missing); len(missing) > 0 {
			s.add(name, waitsFor(slices.Compact(missing)))
		} else {
			s.add(name, "waits for "+base)
		}
	}
}

func (v *View) networkSections() (networks, waiting *section) {
	required := map[bool]string{true: "required"}
	networks, waiting = &section{heading: "Networks"}, &section{heading: "Waiting networks"}
	for _, n := range v.networks() {
		on := join(" on ", n.plugins, n.link, labelled("pool", n.pool))
		networks.add(n.id, join(", ", on, n.vlans, n.addresses, n.routing, required[n.required]))
	}
	for _, w := range v.setup.Waiting {
		waiting.add(w.Network, join("; ", waitsFor(w.Missing), required[w.Required]))
	}
	return networks, waiting
}

func (v *View) policySection() *section {
	s, policy := &section{heading: "Pods"}, v.source.policy
	if policy.NamespaceIsolation {
		s.add("use the networks of", join(", ", append([]string{"their own namespace"}, policy.GlobalNamespaces...)...))
	}
	if policy.KeepClusterRoutes {
		var ranges []string
		for _, prefix := range policy.ClusterRanges {
			ranges = append(ranges, prefix.String())
		}
		s.add("keep on eth0", join(", ", ranges...))
	}
	return s
}

package show

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/report"
)

// The shapes of nodes, as formats for their labels.
const (
	interfaceShape = `["%s"]`
	bridgeShape    = `{{"%s"}}`
	poolShape      = `[["%s"]]`
	networkShape   = `(["%s"])`
)

// diagram is a flowchart. Its nodes are numbered, so users' text is only ever in a label.
type diagram struct {
	lines []string
	count int
	// links has the node of each interface, VLAN and bridge, by its name on the device.
	links map[string]string
	pools map[string]string
}

func (v *View) mermaid() string {
	d := &diagram{links: map[string]string{}, pools: map[string]string{}}
	for _, u := range v.setup.Uplinks {
		if u.Bond == nil {
			d.links[u.Name] = d.node(interfaceShape, "uplink "+u.Name, matchOf(u))
		} else {
			d.links[u.Name] = d.node(interfaceShape, "bond "+u.Name, u.Bond.Mode)
		}
		for _, vlan := range u.VLANs {
			name := device.VLANLink(u.Name, vlan)
			d.links[name] = d.node(interfaceShape, name, numbered("VLAN", vlan))
			d.edge(d.links[u.Name], d.links[name], "")
		}
		for _, b := range u.Bridges {
			d.links[b.Name] = d.node(bridgeShape, "bridge "+b.Name)
			d.edge(d.links[device.VLANLink(u.Name, b.VLAN)], d.links[b.Name], "")
		}
	}
	for _, u := range v.setup.Uplinks {
		d.addPorts(u)
	}
	for _, pool := range v.setup.Pools {
		d.pools[pool.Name] = d.node(poolShape, "pool "+pool.Name, report.Count(pool.VFs, "VF"), handoverOf(pool))
		d.edge(d.links[pool.Uplink], d.pools[pool.Name], "")
	}
	for _, n := range v.networks() {
		d.addNetwork(n)
	}
	for _, w := range v.setup.Waiting {
		d.waitingNode(networkShape, w.Network, w.Missing)
	}
	if d.count == 0 {
		d.node(networkShape, "no networks")
	}
	if v.site.Name == "" {
		return "flowchart LR\n  " + strings.Join(d.lines, "\n  ") + "\n"
	}
	return fmt.Sprintf("flowchart LR\n  subgraph site[\"%s\"]\n    direction LR\n    %s\n  end\n",
		label("site "+v.site.Name), strings.Join(d.lines, "\n    "))
}

func (d *diagram) addPorts(u device.Uplink) {
	if u.Bond == nil {
		return
	}
	for _, port := range u.Bond.Ports {
		d.edge(d.links[port], d.links[u.Name], "")
	}
	for _, port := range slices.Sorted(maps.Keys(u.Bond.Waiting)) {
		d.edge(d.waitingNode(interfaceShape, "uplink "+port, u.Bond.Waiting[port]), d.links[u.Name], "")
	}
}

func (d *diagram) waitingNode(shape, name string, missing []string) (id string) {
	id = d.node(shape, name, waitsFor(missing))
	d.lines = append(d.lines, "style "+id+" stroke-dasharray: 5 5")
	return id
}

func (d *diagram) addNetwork(n network) {
	switch {
	case n.link == "" || d.links[n.link] != "":
	case n.onBridge:
		d.links[n.link] = d.node(bridgeShape, "bridge "+n.link)
	default:
		d.links[n.link] = d.node(interfaceShape, "interface "+n.link)
	}
	d.edge(cmp.Or(d.pools[n.pool], d.links[n.link]), d.node(networkShape, n.id, n.plugins, n.addresses), n.vlans)
}

func (d *diagram) node(shape string, lines ...string) (id string) {
	d.count++
	id = fmt.Sprint("n", d.count)
	for i, line := range lines {
		lines[i] = label(line)
	}
	d.lines = append(d.lines, id+fmt.Sprintf(shape, join("<br>", lines...)))
	return id
}

// edge draws nothing from a node that is not there.
func (d *diagram) edge(from, to, text string) {
	if from == "" {
		return
	}
	if text != "" {
		text = `|"` + label(text) + `"|`
	}
	d.lines = append(d.lines, from+" ---"+text+" "+to)
}

// label writes as an entity each character that Mermaid, Markdown or HTML could take for its own.
func label(text string) string {
	var out strings.Builder
	for i, char := range text {
		// Mermaid looks for "direction TB" even between quotes.
		isWordBreak := char == ' ' && !strings.HasSuffix(text[:i], "direction")
		isJoiner := i > 0 && (isWordBreak || strings.ContainsRune("./,-+", char))
		if unicode.IsLetter(char) || unicode.IsDigit(char) || isJoiner {
			out.WriteRune(char)
		} else {
			fmt.Fprintf(&out, "#%d;", char)
		}
	}
	return out.String()
}

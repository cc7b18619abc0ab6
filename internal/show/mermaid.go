package show

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/device"
)

// The shapes of nodes, as formats for their labels.
const (
	interfaceShape = `["%s"]`
	bridgeShape    = `{{"%s"}}`
	networkShape   = `(["%s"])`
)

// diagram is a flowchart. Its nodes are numbered, so users' text is only ever in a label.
type diagram struct {
	lines []string
	count int
	// links has the node of each interface, VLAN and bridge, by its name on the device.
	links map[string]string
}

func (v *View) mermaid() string {
	d := &diagram{links: map[string]string{}}
	for _, u := range v.setup.Uplinks {
		d.links[u.Name] = d.node(interfaceShape, "uplink "+u.Name, matchOf(u))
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
	for _, n := range v.networks() {
		d.addNetwork(n)
	}
	for _, w := range v.setup.Waiting {
		id := d.node(networkShape, w.Network, waitsFor(w.Missing))
		d.lines = append(d.lines, "style "+id+" stroke-dasharray: 5 5")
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

func (d *diagram) addNetwork(n network) {
	switch {
	case n.link == "" || d.links[n.link] != "":
	case n.onBridge:
		d.links[n.link] = d.node(bridgeShape, "bridge "+n.link)
	default:
		d.links[n.link] = d.node(interfaceShape, "interface "+n.link)
	}
	if id := d.node(networkShape, n.id, n.plugins, n.addresses); n.link != "" {
		d.edge(d.links[n.link], id, n.vlans)
	}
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

func (d *diagram) edge(from, to, text string) {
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

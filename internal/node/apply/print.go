package apply

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
)

func (m *machine) printf(format string, args ...any) { fmt.Fprintf(m.stdout, format+"\n", args...) }

func (m *machine) printWarnings(s host.Site) {
	for _, warning := range s.Warnings {
		fmt.Fprintln(m.stderr, "warning:", warning)
	}
}

func (m *machine) printSite(s host.Site) {
	m.printWarnings(s)
	switch {
	case s.Problem != nil:
		m.printf("the device has no values: %s; %s", s.Problem.Message, s.Problem.Cure)
		return
	case s.Name != "":
		m.printf("site %s, by %s", s.Name, s.NamedBy)
	case s.HasTable:
		m.printf("no site: no row of the table fits %s",
			strings.Join(slices.Concat([]string{s.Identity.Hostname}, s.Identity.Serials, s.Identity.MACs), ", "))
	default:
		m.printf("no site is named")
	}
	for _, waiting := range s.Waiting {
		m.printf("network %s is waiting: %s", waiting.Network, s.WhyWaiting(waiting))
	}
}

func (m *machine) printChanges(current, next *host.SiteState) {
	if next.Generation == current.Generation {
		m.printf("no network or uplink changes")
		return
	}
	if current.Site.Name != next.Site.Name {
		m.printf("the device had %s", host.SiteTitle(current.Site.Name))
	}
	for _, c := range compare(valuesOf(current.Site), valuesOf(next.Site)) {
		m.printf("value %s: %s -> %s", c.name, quoted(c.before), quoted(c.after))
	}
	for _, c := range compare(uplinksOf(current.Setup), uplinksOf(next.Setup)) {
		m.printf("uplink %s %s", c.name, c.verb())
	}
	for _, c := range compare(poolsOf(current.Setup), poolsOf(next.Setup)) {
		m.printf("pool %s %s", c.name, c.verb())
	}
	for _, c := range compare(portsOf(current.Setup), portsOf(next.Setup)) {
		if c.before != nil && c.after != nil {
			m.printf("bridge %s moves to another interface or VLAN, and running pods move with it", c.name)
		}
	}
	networks := changedNetworks(current.Setup, next.Setup)
	for _, c := range networks {
		m.printf("network %s %s", c.name, c.verb())
	}
	m.printPods(networks)
}

// printPods names the running pods that have one of the networks.
func (m *machine) printPods(networks []change[device.Object]) {
	attachments, _ := host.Attachments(m.path(host.AttachmentDir)).List() // status reports a damaged record.
	for _, attachment := range attachments {
		var kept []string
		for _, c := range networks {
			if slices.Contains(attachment.Networks, c.name) {
				kept = append(kept, c.name)
			}
		}
		if kept != nil {
			m.printf("pod %s keeps the earlier %s until it is made again", attachment.Pod, strings.Join(kept, ", "))
		}
	}
}

// change is one thing in two states. It is nil in one that lacks it.
type change[T any] struct {
	name          string
	before, after *T
}

func (c change[T]) verb() string {
	switch {
	case c.before == nil:
		return "is added"
	case c.after == nil:
		return "is dropped"
	}
	return "changes"
}

func compare[T any](before, after map[string]*T) (changes []change[T]) {
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if !sameJSON(before[name], after[name]) {
			changes = append(changes, change[T]{name, before[name], after[name]})
		}
	}
	return changes
}

func changedNetworks(before, after *site.Setup) []change[device.Object] {
	return compare(nadsOf(before), nadsOf(after))
}

func nadsOf(setup *site.Setup) map[string]*device.Object {
	nads := map[string]*device.Object{}
	for _, object := range setup.Objects.Items {
		if object.Kind == device.KindNAD {
			nads[object.ID()] = &object
		}
	}
	return nads
}

func uplinksOf(setup *site.Setup) map[string]*device.Uplink {
	uplinks := map[string]*device.Uplink{}
	for _, u := range setup.Uplinks {
		uplinks[u.Name] = &u
	}
	return uplinks
}

func poolsOf(setup *site.Setup) map[string]*device.Pool {
	pools := map[string]*device.Pool{}
	for _, pool := range setup.Pools {
		pools[pool.Name] = &pool
	}
	return pools
}

// port is what joins a bridge to the site's network.
type port struct {
	Match device.Interfaces
	// Bond is the name of an uplink that has no match.
	Bond string
	VLAN int
}

func portsOf(setup *site.Setup) map[string]*port {
	ports := map[string]*port{}
	for _, u := range setup.Uplinks {
		for _, b := range u.Bridges {
			ports[b.Name] = &port{Match: u.Match, VLAN: b.VLAN}
			if u.Bond != nil {
				ports[b.Name].Bond = u.Name
			}
		}
	}
	return ports
}

func valuesOf(s host.Site) map[string]*string {
	values := map[string]*string{}
	for _, value := range s.Values {
		values[value.Name] = &value.Text
	}
	return values
}

func quoted(text *string) string {
	if text == nil {
		return "none"
	}
	return strconv.Quote(*text)
}

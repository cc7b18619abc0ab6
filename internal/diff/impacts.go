package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/source"
)

// Impact is what a change asks of a device's hardware, its switch or its pods.
type Impact struct {
	// Key is the spec's table that changes.
	Key  string `json:"key"`
	Text string `json:"text"`
	// Sites and NoRow say where in a fleet it holds. With neither, it holds on every device.
	Sites []string `json:"sites,omitempty"`
	NoRow bool     `json:"noRow,omitempty"`
}

// except gives those of all that are not among the others.
func except(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(others, one) })
}

func kernelImpacts(before, after []string) []Impact {
	var parts []string
	if added := strings.Join(except(after, before), " "); added != "" {
		parts = append(parts, "gains "+added)
	}
	if removed := strings.Join(except(before, after), " "); removed != "" {
		parts = append(parts, "loses "+removed)
	}
	if parts == nil {
		return nil
	}
	return []Impact{{Key: hostKey, Text: "the kernel's command line " + strings.Join(parts, " and ") +
		" at a full reboot; without bootc, make that change yourself"}}
}

func policyImpacts(before, after *Snapshot) (impacts []Impact) {
	add := func(text string) { impacts = append(impacts, Impact{Key: "multus", Text: text}) }
	was, is := before.policy, after.policy
	closed := except(was.GlobalNamespaces, is.GlobalNamespaces)
	switch {
	case is.NamespaceIsolation && !was.NamespaceIsolation:
		add("a pod starts only if its networks are in " +
			strings.Join(append([]string{"its own namespace"}, is.GlobalNamespaces...), " or in "))
	case is.NamespaceIsolation && len(closed) > 0:
		add("a pod from elsewhere that uses a network of " + strings.Join(closed, " or ") + " does not start")
	case was.NamespaceIsolation && !is.NamespaceIsolation && after.settings != nil:
		add("any pod may use the networks of every namespace")
	}
	if was.KeepClusterRoutes && !is.KeepClusterRoutes && after.settings != nil &&
		!platform.Named(after.settings.Get("platform").Str()).Primary.RoutesRanges {
		add("a pod whose default route is on another network loses the cluster's DNS and services")
	}
	return impacts
}

func viewImpacts(before, after view) (impacts []Impact) {
	add := func(table, name string, texts []string) {
		for _, text := range texts {
			impacts = append(impacts, Impact{Key: path{}.key(table).key(name).spec, Text: text})
		}
	}
	for _, name := range allKeys(before.networks, after.networks) {
		if was, is := before.networks[name], after.networks[name]; was.body != nil && is.body != nil {
			add("network", name, networkImpacts(was, is))
		}
	}
	for _, name := range allKeys(byKey(before.pools), byKey(after.pools)) {
		add(poolsKey, name, poolImpacts(before.pools.Get(name), after.pools.Get(name)))
	}
	for _, name := range allKeys(byKey(before.uplinks), byKey(after.uplinks)) {
		add(uplinksKey, name, bondImpacts(before.uplinks.Get(name, "bond"), after.uplinks.Get(name, "bond")))
	}
	return impacts
}

// poolImpacts takes nil for a pool that is not there. It says nothing of a count or a driver that is a ${name}.
func poolImpacts(was, is *source.Node) (texts []string) {
	count := func(pool *source.Node) (vfs int) {
		if written := pool.Get("vfs"); written != nil {
			vfs, _ = strconv.Atoi(written.Text)
		}
		return vfs
	}
	switch had, has, uplink := count(was), count(is), is.Get("uplink").Str(); {
	case is == nil:
		texts = append(texts, "its VFs go, so a pod that needs one does not start")
	case has == 0:
	case uplink != was.Get("uplink").Str() || had > 0 && has > had:
		texts = append(texts, fmt.Sprintf("the card of %s must allow %s", uplink, report.Count(has, "VF")))
	case has < had:
		texts = append(texts, fmt.Sprintf("pods share %s, down from %d", report.Count(has, "VF"), had))
	}
	switch had, has := was.Get("driver").Str(), is.Get("driver").Str(); {
	case has == device.VFIODriver && was == nil:
		texts = append(texts, "the firmware must have the IOMMU on")
	case has == device.VFIODriver && had == device.KernelDriver:
		texts = append(texts,
			"pods get a vfio device in place of an interface, and the firmware must have the IOMMU on")
	case has == device.KernelDriver && had == device.VFIODriver:
		texts = append(texts, "pods get an interface in place of a vfio device")
	}
	switch had, has := was.Get("resource").Str(), is.Get("resource").Str(); {
	case had == has:
	case had == "":
		texts = append(texts, "pods must request "+has)
	case has == "":
		texts = append(texts, "it no longer offers "+had+", so a pod that requests that may not start")
	default:
		texts = append(texts, "pods must request "+has+" in place of "+had)
	}
	return texts
}

func bondImpacts(was, is *source.Node) (texts []string) {
	ports := func(bond *source.Node) (names []string) {
		for _, port := range bond.Get("ports").Elements() {
			names = append(names, port.Text)
		}
		return slices.Sorted(slices.Values(names))
	}
	had, has := ports(was), ports(is)
	switch wasLACP, mode := was.Get("mode").Str() == device.LACP, is.Get("mode").Str(); {
	case mode == device.LACP && (!wasLACP || !slices.Equal(had, has)):
		texts = append(texts, "the switch must have "+strings.Join(has, " and ")+" in one LACP group")
	case wasLACP && (is == nil || mode == device.ActiveBackup):
		texts = append(texts, "the switch must no longer expect LACP on "+strings.Join(had, " and "))
	}
	if len(has) == 1 && len(had) > 1 {
		texts = append(texts, "only the port "+has[0]+" is left, so there is no failover")
	}
	return texts
}

// addImpacts gives each impact once, with the sites at which it holds. The name is empty for a device with no row.
func (c *fleetComparison) addImpacts(siteName string, impacts []Impact) {
	for _, impact := range impacts {
		key := [2]string{impact.Key, impact.Text}
		i, known := c.impacts[key]
		if !known {
			i, c.impacts[key] = len(c.report.Impacts), len(c.report.Impacts)
			c.report.Impacts = append(c.report.Impacts, impact)
		}
		if siteName == "" {
			c.report.Impacts[i].NoRow = true
		} else {
			c.report.Impacts[i].Sites = append(c.report.Impacts[i].Sites, siteName)
		}
	}
}

func impactLines(impacts []Impact) (lines []string) {
	for _, impact := range impacts {
		var places []string
		if impact.Sites != nil {
			places = append(places, "at "+listNames(impact.Sites))
		}
		if impact.NoRow {
			places = append(places, "on a device with no row")
		}
		line := report.Inert("! " + impact.Key + ": " + impact.Text)
		if places != nil {
			line += " (" + strings.Join(places, ", and ") + ")"
		}
		lines = append(lines, line)
	}
	return cut(lines, maxSiteLines, "", "more line")
}

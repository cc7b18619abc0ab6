package spec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// kernelBondModes are in the order of their numbers.
var kernelBondModes = []string{
	"balance-rr", device.ActiveBackup, "balance-xor", "broadcast", device.LACP, "balance-tlb", "balance-alb",
}

// choiceCure is for a value that is right in the kernel or in another tool, and is empty for any other.
func choiceCure(table reflect.Type, field source.Field, allowed []string) string {
	text := strings.ToLower(field.Value.Text)
	number, err := strconv.Atoi(text)
	switch {
	case text == "" || field.Value.Kind == source.Bool:
	case table == reflect.TypeFor[Pool]():
		return driverCure(text, allowed)
	case table != reflect.TypeFor[Bond]():
	case field.Key == "mode" && err == nil && 0 <= number && number < len(kernelBondModes):
		return bondModeCure(kernelBondModes[number])
	case field.Key == "mode" && err != nil:
		return bondModeCure(text)
	case field.Key == "lacp_rate" && (text == "0" || text == "1"):
		return fmt.Sprintf("write its name, %q", allowed[number])
	case err == nil:
		return "write a name: one of " + strings.Join(allowed, ", ")
	}
	return ""
}

func driverCure(driver string, allowed []string) string {
	switch {
	case suggest.Closest(driver, allowed) != "":
		return ""
	case strings.Contains(driver, "vfio") || strings.Contains(driver, "uio") || driver == "dpdk":
		return fmt.Sprintf("for DPDK, write %q", device.VFIODriver)
	}
	return fmt.Sprintf(`write "kernel" for the card's own VF driver, whatever its name, or %q for DPDK`,
		device.VFIODriver)
}

func bondModeCure(mode string) string {
	switch {
	case mode == device.ActiveBackup || mode == device.LACP:
		return fmt.Sprintf("write %q", mode)
	case mode == "lacp":
		return fmt.Sprintf("write %q", device.LACP)
	case slices.Contains(kernelBondModes, mode):
		return fmt.Sprintf("netlayer makes no %s bond, so use %q, or %q if the switch has LACP",
			mode, device.ActiveBackup, device.LACP)
	}
	return ""
}

// quoteEach makes a list's items of a text with commas, in which other tools take a list.
func quoteEach(text string) string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, strconv.Quote(item))
		}
	}
	return strings.Join(items, ", ")
}

// otherNames are what the platforms, the SR-IOV operator, NetworkManager, netplan and the kernel call our keys, folded.
var otherNames = map[reflect.Type]map[string]string{
	reflect.TypeFor[Multus](): {
		"clustercidr": "cluster_ranges", "podcidr": "cluster_ranges", "servicecidr": "cluster_ranges",
		"podsubnet": "cluster_ranges", "servicesubnet": "cluster_ranges",
	},
	reflect.TypeFor[Pool](): {
		"numvfs": "vfs", "totalvfs": "vfs", "count": "vfs", "devicetype": "driver", "resourcename": "resource",
		"pf": "uplink", "pfnames": "uplink", "master": "uplink", "device": "uplink", "interface": "uplink",
	},
	reflect.TypeFor[Bond](): {
		"slaves": "ports", "members": "ports", "interfaces": "ports", "links": "ports", "uplinks": "ports",
		"miimonitorinterval": "miimon", "transmithashpolicy": "xmit_hash_policy",
	},
}

// ourSpelling is the table's key that another tool would call key, or empty.
func ourSpelling(table reflect.Type, key string) string {
	for _, ours := range keysOf(table) {
		if suggest.Fold(ours) == suggest.Fold(key) {
			return ours
		}
	}
	return otherNames[table][suggest.Fold(key)]
}

// keyCure is for a key that has another name or place here, and is empty for any other.
func keyCure(table reflect.Type, key string) string {
	folded := suggest.Fold(key)
	if ours := otherNames[table][folded]; ours != "" {
		return suggest.DidYouMean(ours)
	}
	among := func(names ...string) bool { return slices.Contains(names, folded) }
	switch table {
	case reflect.TypeFor[Spec]():
		if among("bond", "bonds") {
			return `a bond is an uplink, so write bond = { ports = ["a", "b"] } under [uplinks.NAME]`
		} else if among("pool", "pools") {
			return "a pool is written as [sriov.NAME]"
		} else if among(cniconf.Whereabouts) {
			return `write plugins = ["whereabouts"], which needs no settings`
		} else if among("cni", "primary", "primarynetwork") {
			return "the device finds the primary network, so remove it"
		}
	case reflect.TypeFor[Uplink]():
		if slices.Contains(keysOf(reflect.TypeFor[Bond]()), key) {
			return "it belongs in bond = { … }"
		} else if among("sriov", "vfs", "numvfs", "resource") {
			return "VFs are declared under [sriov.NAME], which names this uplink"
		}
	case reflect.TypeFor[Bond]():
		if among("mtu") {
			return "it belongs to the uplink, beside bond"
		}
	case reflect.TypeFor[Pool]():
		if among("vlan", "vlanqos", "vlanproto", "mac", "trust", "spoofchk", "linkstate", "mintxrate", "maxtxrate",
			"ipam") {
			return "it belongs in each [[network]] that names the pool"
		} else if among("mtu", "match") {
			return "it belongs under the pool's [uplinks.NAME]"
		} else if slices.Contains(keysOf(reflect.TypeFor[Host]()), key) {
			return "it belongs under [host]"
		}
	}
	return ""
}

func hasNamedTables(t reflect.Type) bool {
	return t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Struct
}

// unnamedTable finds [sriov] written for [sriov.NAME], whose keys would each be taken for a name.
func unnamedTable(key string, node *source.Node, t reflect.Type) source.Findings {
	if !hasNamedTables(t) || len(node.Fields) == 0 || slices.ContainsFunc(node.Fields, func(f source.Field) bool {
		return f.Value.Kind == source.Map || !slices.Contains(keysOf(t.Elem()), f.Key)
	}) {
		return nil
	}
	first := node.Fields[0]
	return source.Findings{ruleValueType.Errorf(first.Pos, "%s belongs in a table that has a name; write [%s.NAME]",
		first.Key, key)}
}

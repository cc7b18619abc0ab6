package try

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// What a plugin may need of a kernel, beside its modules.
const (
	filtering     = "VLAN filtering on bridges"
	policyRouting = "policy routing"
)

// optionalSysctls come with a part of the kernel that may be absent, or are hidden in a user namespace.
var optionalSysctls = []string{
	"net/bridge", "net/core/somaxconn", "net/ipv6", "net/mpls", "net/mptcp", "net/netfilter", "net/sctp", "net/unix",
}

// lackOf says what this machine lacks, if that is why the plugin failed. Mostly that takes both an error that a lack
// would give and a probe that fails too, so that no mistake in a config passes for a lack.
func (t *trial) lackOf(plugin cniconf.Plugin, failure error) string {
	text := strings.ToLower(failure.Error())
	says := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
	if says("not supported", "no such file", "no such device", "unknown device type", "ipv6") {
		if lack := cmp.Or(kernelLack(plugin), t.sysctlLack(plugin, text)); lack != "" {
			return "this machine's kernel lacks " + lack
		}
	}
	for _, probe := range []struct {
		applies      bool
		what, script string
	}{
		{
			says("iptables", "ip6tables"), "iptables that can filter and masquerade",
			"for p in iptables ip6tables; do $p -t nat -A POSTROUTING -m comment --comment x -j MASQUERADE && " +
				"$p -A FORWARD -m conntrack --ctstate RELATED -j ACCEPT || exit; done",
		},
		{
			says("nft") && says("spoof"), "nftables for bridges",
			"nft 'add table bridge x; add chain bridge x y { type filter hook prerouting priority 0; }'",
		},
		{
			says("nft"), "nftables that can masquerade",
			"nft 'add table inet x; add chain inet x y { type nat hook postrouting priority 0; masquerade; }'",
		},
	} {
		if probe.applies && inScratch(exec.Command("/bin/sh", "-c", probe.script).Run) != nil {
			return "this machine has no " + probe.what + " in a user namespace"
		}
	}
	switch {
	case plugin.Type == "tap" && says("tun") && !canOpen("/dev/net/tun"):
		return "this machine has no /dev/net/tun that any user may open"
	case plugin.Type == "tap" && says("socket label"):
		return "its tap has an SELinux context, which only the device's policy can grant"
	// The kernel loads one only for the host's root, and lets a pod take only those that the host allows.
	case plugin.Type == "tuning" && says("tcp_congestion_control") && says("no such file", "not permitted"):
		return "this machine's kernel does not offer a pod that TCP congestion control"
	case says("executable file not found", "error while loading shared libraries", "version `glibc_"),
		says("fork/exec") && says("no such file"):
		return "this machine lacks a program or a library: " + failure.Error()
	// A device's root is refused some sysctls too.
	case says("operation not permitted") && plugin.Type != "tuning":
		return "it needs more than a user namespace allows: " + failure.Error()
	}
	return ""
}

func canOpen(path string) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	return err == nil && file.Close() == nil
}

func inScratch(work func() error) error {
	scratch, err := ns.TempNetNS()
	if err != nil {
		return err
	}
	defer scratch.Close()
	return scratch.Do(func(ns.NetNS) error { return work() })
}

func kernelLack(plugin cniconf.Plugin) string {
	if _, err := os.Stat("/proc/sys/net/ipv6"); err != nil &&
		regexp.MustCompile(`"[0-9a-fA-F:]*:[0-9a-fA-F]*/\d+"`).Match(plugin.Text) {
		return "IPv6"
	}
	needs := cniconf.Config{Plugins: []cniconf.Plugin{plugin}}.Modules()
	if plugin.Type == "bridge" && plugin.FiltersVLANs() {
		needs = append(needs, filtering)
	}
	if plugin.Type == "bandwidth" && len(needs) == 0 {
		needs = []string{"sch_tbf", "ifb", "act_mirred"} // The rates are the pod's.
	}
	if plugin.Type == "sbr" {
		needs = append(needs, policyRouting)
	}
	for _, need := range needs {
		if err := inScratch(func() error { return probe(need) }); errors.Is(err, unix.EOPNOTSUPP) ||
			errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EAFNOSUPPORT) {
			if strings.Contains(need, " ") {
				return need
			}
			return fmt.Sprintf("the module %s, or may not load it", need)
		}
	}
	return ""
}

// probe uses a kernel module, or another need, in the simplest way.
func probe(need string) error {
	parent := netlink.NewVeth(netlink.LinkAttrs{Name: "parent"})
	parent.PeerName = "peer"
	if err := netlink.LinkAdd(parent); err != nil {
		return err
	}
	alone, child := netlink.LinkAttrs{Name: "probe"}, netlink.LinkAttrs{Name: "probe", ParentIndex: parent.Index}
	ingress := &netlink.Ingress{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: parent.Index, Parent: netlink.HANDLE_INGRESS}}
	switch need {
	case "bridge", "dummy", "ifb":
		return netlink.LinkAdd(&netlink.GenericLink{LinkAttrs: alone, LinkType: need})
	case "macvlan", "ipvlan":
		return netlink.LinkAdd(&netlink.GenericLink{LinkAttrs: child, LinkType: need})
	case "8021q":
		return netlink.LinkAdd(&netlink.Vlan{LinkAttrs: child, VlanId: 2})
	case "vrf":
		return netlink.LinkAdd(&netlink.Vrf{LinkAttrs: alone, Table: 2})
	case filtering:
		return netlink.LinkAdd(&netlink.Bridge{LinkAttrs: alone, VlanFiltering: new(true)})
	case policyRouting:
		rule := netlink.NewRule()
		rule.Table = 2
		return netlink.RuleAdd(rule)
	case "sch_tbf":
		root := netlink.QdiscAttrs{LinkIndex: parent.Index, Parent: netlink.HANDLE_ROOT}
		return netlink.QdiscAdd(&netlink.Tbf{QdiscAttrs: root, Rate: 1 << 20, Limit: 1 << 20, Buffer: 1 << 20})
	case "sch_ingress":
		return netlink.QdiscAdd(ingress)
	case "cls_u32", "act_mirred":
		filter := &netlink.U32{FilterAttrs: netlink.FilterAttrs{
			LinkIndex: parent.Index, Parent: netlink.MakeHandle(0xffff, 0), Priority: 1, Protocol: unix.ETH_P_ALL,
		}}
		if need == "act_mirred" {
			filter.Actions = []netlink.Action{netlink.NewMirredAction(parent.Index)}
		}
		return cmp.Or(netlink.QdiscAdd(ingress), netlink.FilterAdd(filter))
	}
	return nil
}

// sysctlLack names the group of sysctls that the error is about, if the pod has none of it.
func (t *trial) sysctlLack(plugin cniconf.Plugin, failure string) string {
	for _, group := range optionalSysctls {
		path := "/proc/sys/" + group
		if plugin.Type == "tuning" && strings.Contains(failure, path) && t.pod.Do(func(ns.NetNS) error {
			_, err := os.Stat(path)
			return err
		}) != nil {
			return strings.ReplaceAll(group, "/", ".") + " in a user namespace"
		}
	}
	return ""
}

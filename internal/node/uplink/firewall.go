package uplink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// With br_netfilter loaded, as k3s and kubeadm have it, frames that only cross
// a bridge meet firewalld's rules for routed packets. Two of those drop them.

const (
	// firstMark plus a bridge's position is its packet mark and its routing table.
	firstMark    = 0x6e6c0000
	rulePriority = 28268
	// dropTable also works if there is none.
	dropTable = "table ip6 netlayer\ndelete table ip6 netlayer\n"
)

func openFirewall(ctx context.Context, bridges []device.Bridge) error {
	errs := []error{dropMarks(ctx, len(bridges))}
	if len(bridges) == 0 || !firewalldRuns(ctx) {
		return errs[0]
	}
	for _, b := range bridges {
		errs = append(errs, bindZone(ctx, b))
	}
	if host.Exists("/proc/sys/net/ipv6") {
		errs = append(errs, passReversePathFilter(ctx, bridges))
	}
	return errors.Join(errs...)
}

func firewalldRuns(ctx context.Context) bool {
	_, err := zoneOf(ctx, "lo")
	return err == nil
}

// callZones uses busctl, as firewall-cmd takes too long for a timer.
func callZones(ctx context.Context, method, signature string, args ...string) (string, error) {
	const service = "org.fedoraproject.FirewallD1"
	return runTool(ctx, "", "busctl",
		append([]string{
			"--auto-start=no", "--", "call", service, "/org/fedoraproject/FirewallD1", service + ".zone", method,
			signature,
		}, args...)...)
}

func zoneOf(ctx context.Context, name string) (string, error) {
	reply, err := callZones(ctx, "getZoneOfInterface", "s", name)
	return strings.Trim(strings.TrimPrefix(reply, "s "), `"`), err
}

// bindZone lets the bridge forward to itself, unless someone has chosen its
// zone. The zone's file does not name the bridge, because firewalld drops its
// whole configuration on finding an interface in two zones.
func bindZone(ctx context.Context, b device.Bridge) error {
	zone, err := zoneOf(ctx, b.Name)
	if err == nil && zone == "" {
		_, err = callZones(ctx, "addInterface", "ss", b.Zone, b.Name)
	}
	return err
}

// unbindZone leaves a zone that someone else has chosen.
func unbindZone(ctx context.Context, bridge, ours string) error {
	if ours == "" {
		return nil
	}
	// With no answer, firewalld does not run, and has forgotten.
	if zone, _ := zoneOf(ctx, bridge); zone != ours {
		return nil
	}
	_, err := callZones(ctx, "removeInterface", "ss", ours, bridge)
	return err
}

// dropMarks undoes passReversePathFilter for all but the first bridges.
func dropMarks(ctx context.Context, bridges int) error {
	rules, _ := netlinksafe.RuleList(netlink.FAMILY_V6) // A kernel without IPv6 has none.
	var errs []error
	for _, rule := range rules {
		if rule.Priority != rulePriority || int(rule.Mark) != rule.Table || rule.Table < firstMark+bridges {
			continue
		}
		if bridges == 0 && len(errs) == 0 {
			if _, err := runTool(ctx, dropTable, "nft", "-f", "-"); err != nil {
				return err
			}
		}
		// The route has gone if its bridge has.
		err := netlink.RouteDel(&netlink.Route{Dst: everywhere(), Table: rule.Table})
		if !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.ENOENT) {
			errs = append(errs, err)
		}
		errs = append(errs, netlink.RuleDel(markRule(rule.Table)))
	}
	return errors.Join(errs...)
}

// passReversePathFilter serves firewalld's IPv6_rpfilter, which drops a packet
// unless the node has a route back to its source, as it has none on a bridge
// with no address. That lookup honours the packet's mark. So a mark is set just
// before firewalld's chain, which has priority 10, and cleared just after it,
// and it selects a table in which everything lies behind the bridge.
func passReversePathFilter(ctx context.Context, bridges []device.Bridge) error {
	var set, unset strings.Builder
	for i, b := range bridges {
		mark := firstMark + i
		if err := routeMark(mark, b.Name); err != nil {
			return fmt.Errorf("route IPv6 back to %s: %w", b.Name, err)
		}
		fmt.Fprintf(&set, "iifname %q meta mark 0 fib daddr type != local meta mark set %#x\n", b.Name, mark)
		fmt.Fprintf(&unset, "meta mark %#x meta mark set 0\n", mark)
	}
	_, err := runTool(ctx, dropTable+fmt.Sprintf(`table ip6 netlayer {
chain before_firewalld { type filter hook prerouting priority 9;
%s}
chain after_firewalld { type filter hook prerouting priority 11;
%s}
}
`, &set, &unset), "nft", "-f", "-")
	return err
}

func routeMark(mark int, bridgeName string) error {
	bridge, err := netlinksafe.LinkByName(bridgeName)
	if err != nil {
		return err
	}
	err = netlink.RouteReplace(&netlink.Route{LinkIndex: bridge.Attrs().Index, Dst: everywhere(), Table: mark})
	if errors.Is(err, unix.EACCES) {
		return nil // the node has switched IPv6 off
	}
	if err != nil {
		return err
	}
	if err := netlink.RuleAdd(markRule(mark)); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

func markRule(mark int) *netlink.Rule {
	rule := netlink.NewRule()
	rule.Family, rule.Priority, rule.Mark, rule.Table = netlink.FAMILY_V6, rulePriority, uint32(mark), mark
	return rule
}

func everywhere() *net.IPNet { return &net.IPNet{IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)} }

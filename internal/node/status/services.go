package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// platformFaults reports a system whose systemd knows none of the platform's units.
func (s system) platformFaults(ctx context.Context, layer *host.Layer) []fault.Fault {
	wasNode := slices.ContainsFunc(platform.All, func(p *platform.Platform) bool {
		return layer.Has(p.NodeKubeconfig)
	})
	units := layer.Platform.Units()
	states := s.systemctl(ctx, append([]string{"show", "--property=LoadState"}, units...)...)
	if !slices.Equal(slices.Compact(states), []string{"LoadState=not-found"}) {
		return nil
	}
	message := fmt.Sprintf("the layer is for %s, and this system has no %s",
		layer.Platform, strings.Join(units, " or "))
	cure := "build on a base or a blueprint that has it, or correct platform in the spec"
	awaitsInstaller := layer.Platform.HasInstaller && !wasNode
	if awaitsInstaller {
		cure = "run " + layer.Platform.Title + "'s installer, or " + cure
	}
	return []fault.Fault{fault.PlatformMissing.When(!awaitsInstaller).New(message, cure)}
}

// Idle says why no cluster is meant to run on this node, and is empty if one is.
func Idle(ctx context.Context, layer *host.Layer) string {
	if layer.Platform.JoinsByCommand && !layer.IsServer() && !layer.Has(layer.Platform.NodeKubeconfig) {
		return "the node has not joined a cluster"
	}
	units := layer.Platform.Units()
	properties := systemctl(ctx, append([]string{"show", "--property=ActiveState,WantedBy,RequiredBy"}, units...)...)
	if len(properties) == 0 ||
		slices.ContainsFunc(properties, func(p string) bool {
			return p != "ActiveState=inactive" && !strings.HasSuffix(p, "=")
		}) {
		return ""
	}
	return strings.Join(units, " or ") + " is not enabled"
}

func (r *inspection) inspectServices(ctx context.Context, layer *host.Layer) {
	unit := layer.Platform.RuntimeUnit(layer.Runtime, r.Server)
	// A platform that embeds the runtime is not "active" until it has reached a server, which may be another machine.
	state := r.systemctl(ctx, "show", "--property=ActiveState", "--value", unit)
	if layer.Platform.Embedded == nil && len(state) > 0 && state[0] != "active" {
		r.add(fault.RuntimeDown.New(unit+" is "+state[0], "see journalctl -b -u "+unit))
	} else if !r.runtimePrepared(layer.Description) {
		r.add(fault.RuntimeBypasses.New(
			unit+" has not started with netlayer's settings in this boot",
			"reboot if the layer is new; else see that systemctl cat "+unit+
				" shows netlayer's drop-in, and that no later one undoes it",
		))
	}

	usesDHCP := slices.ContainsFunc(layer.Networks, func(n device.Network) bool {
		return slices.Contains(n.Plugins, "dhcp")
	})
	// Connecting would start the daemon.
	if usesDHCP && !layer.Has(dhcp.SocketPath) {
		r.add(fault.DHCPSocketMissing.New(
			"no pod can get a DHCP lease, as "+dhcp.SocketPath+" is missing",
			"run systemctl restart netlayer-dhcp.socket",
		))
	}

	for _, line := range r.systemctl(ctx, "list-units", "--state=failed", "--plain", "--no-legend", "netlayer-*") {
		unit, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !sweepExplains(layer, unit) {
			r.add(fault.UnitFailed.New(unit+" has failed", "see journalctl -b -u "+unit))
		}
	}
}
